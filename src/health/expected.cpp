#include "src/health/expected.hpp"

#include <fmt/core.h>

#include <cmath>

#include "src/rules/architectures.hpp"

namespace gpumuster {
namespace {

Expectation of_host_link(const RankRow& gpu, const EvidenceRow& link) {
  const double of_model =
      gpu.host_link == "pcie" ? missing : figure_for(gpu.gpu_model, rules().c2c_rates);
  if (const double c2c = gpu.c2c_rate > 0 ? gpu.c2c_rate : of_model; c2c > 0) {
    return Expectation::of(rules().c2c_share * c2c, "published",
                           fmt::format("that its NVLink-C2C of {:.0f} GB/s allows", c2c / 1e9));
  }
  if (std::isnan(gpu.pcie_max_width)) {
    return {};
  }
  const double trained = pcie_rate(link.pcie_generation, link.pcie_width);
  if (gpu.host_path_bandwidth < 0.99 * trained) {
    return Expectation::of(gpu.host_path_bandwidth, "link", "that the PCIe bridges above it carry");
  }
  return Expectation::of(trained, "link", "that its PCIe path carries");
}

Expectation of_products(const std::string& dtype, const RankRow& gpu) {
  const Architecture built = architecture_of(gpu.compute_capability, gpu.peak_bandwidth);
  const double cycles = 1e6 * gpu.max_sm_clock_mhz * gpu.multiprocessors;
  if (dtype == "f32" || dtype == "f64") {
    return Expectation::of(
        2 * cycles * built["f32_lanes"] / (dtype == "f64" ? gpu.fp32_per_fp64 : 1), "peak-compute",
        "that its multiprocessors and clock allow");
  }
  const double peak = cycles * built["tensor_flop"] * built[dtype] *
                      std::fmin(1, figure_for(gpu.gpu_model, rules().tensor_cuts));
  if (!(peak > 0)) {
    return {};
  }
  const double share = built["tensor_share"];
  const bool is_published = share > 0 && !built.is_future && (dtype == "bf16" || dtype == "f16");
  return Expectation::of(peak * (share > 0 ? share : 1), is_published ? "published" : "datasheet",
                         "that its tensor cores and clock allow");
}

}  // namespace

Expectation Expectation::of(double rate, const std::string& basis, std::string says) {
  const Limits& shares = rules().floors.at(basis).shares;
  return {rate, {shares.warn * rate, shares.fail * rate}, std::move(says)};
}

Verdict Expectation::verdict_on(double measured) const {
  if (measured < floors.fail) {
    return Verdict::fail;
  }
  return measured < floors.warn ? Verdict::warn : Verdict::pass;
}

Expectation expectation_of(const CaseRow& measured, const RankRow& gpu, const EvidenceRow& link) {
  const bool is_compute = measured.resource == Resource::compute;
  const bool is_memory = measured.resource == Resource::memory;
  Expectation pins =
      Expectation::of(gpu.peak_bandwidth, "peak-memory", "that is its peak memory bandwidth");
  const ModelRule model = rule_for_model(gpu.gpu_model);
  const auto figure =
      model.measured.find(is_compute ? measured.dtype : std::string(name_of(measured.resource)));
  const bool was_measured = figure != model.measured.end();
  if (!was_measured && !is_compute) {
    return is_memory ? pins : of_host_link(gpu, link);
  }
  Expectation own = was_measured ? Expectation::of(figure->second * (is_memory ? pins.rate : 1e12),
                                                   "measured", "that a healthy one reaches")
                                 : of_products(measured.dtype, gpu);
  // Speed falls more slowly than the power limit does, so this leaves room.
  const double full = was_measured ? model.power_limit_w
                                   : default_power_limit(gpu.gpu_model, gpu.default_power_limit_w);
  if (const double power = gpu.power_limit_w / full; power < 1) {
    const double least = is_memory ? pins.floors.fail : missing;
    own.floors = {std::fmax(power * own.floors.warn, least),
                  std::fmax(power * own.floors.fail, least)};
    own.says +=
        fmt::format(" at full power, with limits lowered for its {:.0f} W", gpu.power_limit_w);
  }
  return own;
}

}  // namespace gpumuster
