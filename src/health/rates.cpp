#include "src/health/rates.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "src/health/peers.hpp"

namespace gpumuster {
namespace {

std::string name_of_rate(const CaseRow& measured) {
  if (measured.resource == Resource::memory) {
    return "memory";
  }
  return measured.resource == Resource::compute
             ? "compute " + measured.dtype
             : "copy " + measured.variant.substr(0, measured.variant.find(' '));
}

std::string rate_text(double value, Resource resource) {
  return resource == Resource::compute ? fmt::format("{:.1f} Tflop/s", value / 1e12)
                                       : fmt::format("{:.0f} GB/s", value / 1e9);
}

std::vector<std::vector<Rate>> best_rates(const Record& record) {
  std::vector<std::vector<Rate>> rates(record.ranks.size());
  for (const BriefResult& row : record.results) {
    const CaseRow& measured = record.cases.at(row.case_row);
    if (measured.rated == 0 || row.status != Status::ok) {
      continue;
    }
    std::vector<Rate>& own = rates.at(row.rank);
    auto rate = std::ranges::find(own, name_of_rate(measured), &Rate::name);
    if (rate == own.end()) {
      const EvidenceRow link{
          .pcie_generation = highest_reading(record, row.rank, &EvidenceRow::pcie_generation),
          .pcie_width = highest_reading(record, row.rank, &EvidenceRow::pcie_width)};
      rate =
          own.insert(rate, {.name = name_of_rate(measured),
                            .resource = measured.resource,
                            .expected = expectation_of(measured, record.ranks.at(row.rank), link)});
    }
    const auto amount = measured.operations > 0 ? measured.operations : measured.bytes;
    rate->value = std::fmax(rate->value, static_cast<double>(amount) / row.median);
  }
  return rates;
}

void judge(Rate& rate, const std::vector<double>& times_of_peers) {
  rate.verdict = rate.expected.verdict_on(rate.value);
  rate.sentence = fmt::format("{} {}", rate.name, rate_text(rate.value, rate.resource));
  if (!std::isnan(rate.expected.rate)) {
    rate.sentence += fmt::format(", {:.0f}% of the {} {}", 100 * rate.value / rate.expected.rate,
                                 rate_text(rate.expected.rate, rate.resource), rate.expected.says);
  }
  const Reference peers = reference_of(
      times_of_peers, rules().resources.at(std::string(name_of(rate.resource))).limits);
  if (const Verdict among_peers = peers.verdict_on(1 / rate.value); among_peers != Verdict::pass) {
    rate.verdict = std::max(rate.verdict, among_peers);
    rate.sentence += fmt::format(", where the node's other GPUs reach {}",
                                 rate_text(1 / peers.seconds, rate.resource));
  }
}

}  // namespace

double highest_reading(const Record& record, int rank, double EvidenceRow::* column) {
  const auto highest = record.highest_readings.find(rank);
  return highest == record.highest_readings.end() ? missing : highest->second.*column;
}

std::vector<std::vector<Rate>> judge_rates(const Record& record) {
  std::vector<std::vector<Rate>> rates = best_rates(record);
  // Copies are alike only over like links. A MIG slice's speed depends on its card's other slices.
  const auto peer_group_of = [](const RankRow& rank, const Rate& rate) {
    const bool is_slice = rank.gpu_model.find(" MIG ") != std::string::npos;
    return std::tuple(is_slice ? rank.gpu_uuid : rank.gpu_model, rate.name,
                      rate.resource == Resource::host_link ? std::fmax(rate.expected.rate, 0) : 0);
  };
  std::map<std::tuple<std::string, std::string, double>, std::vector<double>> times;
  for (const RankRow& rank : record.ranks) {
    // The job's cores are not the host's fault.
    if (rank.placement == "far") {
      std::erase_if(rates.at(rank.rank),
                    [](const Rate& rate) { return rate.resource == Resource::host_link; });
    }
    for (const Rate& rate : rates.at(rank.rank)) {
      times[peer_group_of(rank, rate)].push_back(1 / rate.value);
    }
  }
  for (const RankRow& rank : record.ranks) {
    for (Rate& rate : rates.at(rank.rank)) {
      judge(rate, times.at(peer_group_of(rank, rate)));
    }
  }
  return rates;
}

}  // namespace gpumuster
