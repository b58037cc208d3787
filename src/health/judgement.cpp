#include "src/health/judgement.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "src/device/nvml_abi.hpp"

namespace gpumuster {
namespace {

double highest(const Examination& examined, double EvidenceRow::* column) {
  double most = missing;
  for (const EvidenceRow& row : examined.evidence) {
    most = std::fmax(most, row.*column);
  }
  return most;
}

/// NVML also sets the slowdown bit while a clock changes, so one reading proves nothing.
bool persists(const Examination& examined, unsigned long long reasons) {
  return std::ranges::count_if(examined.evidence, [&](const EvidenceRow& row) {
           return !std::isnan(row.throttle_reasons) &&
                  (static_cast<unsigned long long>(row.throttle_reasons) & reasons) != 0;
         }) >= 2;
}

std::vector<std::string> faults_in_evidence(const Examination& examined) {
  std::vector<std::string> faults;
  // The best reading counts, since an idle link steps down.
  if (const double width = highest(examined, &EvidenceRow::pcie_width);
      width < examined.gpu.pcie_max_width) {
    faults.push_back(fmt::format("its PCIe link is x{} under load, and should be x{}", width,
                                 examined.gpu.pcie_max_width));
  }
  if (const double generation = highest(examined, &EvidenceRow::pcie_generation);
      generation < examined.gpu.pcie_max_generation) {
    faults.push_back(fmt::format("its PCIe link runs at generation {} under load, and should at {}",
                                 generation, examined.gpu.pcie_max_generation));
  }
  if (persists(examined, nvml::power_brake)) {
    faults.emplace_back("a power brake slows it down");
  } else if (persists(examined, nvml::hardware_thermal)) {
    faults.emplace_back("the hardware slows it down for heat");
  } else if (persists(examined, nvml::hardware_slowdown)) {
    faults.emplace_back("the hardware slows it down");
  }
  if (examined.uncorrected_ecc > 0) {
    faults.push_back(fmt::format("{} uncorrected ECC errors since the driver was loaded",
                                 examined.uncorrected_ecc));
  }
  if (highest(examined, &EvidenceRow::remap_failed) > 0) {
    faults.emplace_back("remapping a bad memory row has failed");
  }
  return faults;
}

}  // namespace

Health judge_health(const Examination& examined) {
  if (examined.outcome.status == Status::skipped) {
    return {"skipped", examined.outcome.message};
  }
  std::vector<std::string> faults = faults_in_evidence(examined);
  if (!examined.outcome.ok()) {
    faults.insert(faults.begin(), fmt::format("{}: {}", name_of(examined.outcome.status),
                                              examined.outcome.message));
  }
  const double share = examined.bandwidth / examined.gpu.peak_bandwidth;
  std::string rate = fmt::format("{:.0f} GB/s", examined.bandwidth / 1e9);
  if (!std::isnan(share)) {
    rate += fmt::format(", {:.0f}% of its pin bandwidth", 100 * share);
  }
  if (share < least_share_of_peak) {
    if (faults.empty() && highest(examined, &EvidenceRow::other_processes) > 0) {
      return {"skipped", "another process started on it during the check"};
    }
    faults.push_back("its memory gives only " + rate);
  }
  if (!faults.empty()) {
    return {"fail", fmt::format("{}", fmt::join(faults, "; "))};
  }
  return {"pass", examined.evidence.empty()
                      ? rate + "; link, clocks and ECC not read, for want of NVML"
                      : rate};
}

}  // namespace gpumuster
