#include "src/health/rates.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "src/health/peers.hpp"

namespace gpumuster {
namespace {

double amount_of(const CaseRow& measured) {
  return static_cast<double>(measured.operations > 0 ? measured.operations : measured.bytes);
}

std::string rate_text(double value, Resource resource) {
  return resource == Resource::compute ? fmt::format("{:.1f} Tflop/s", value / 1e12)
                                       : fmt::format("{:.0f} GB/s", value / 1e9);
}

std::vector<std::vector<Rate>> best_rates(const Record& record) {
  std::vector<std::vector<Rate>> rates(record.ranks.size());
  for (const BriefResult& row : record.results) {
    const CaseRow& measured = record.cases.at(row.case_row);
    if (measured.rated == 0 || !measured.scope.empty() || row.status != Status::ok) {
      continue;
    }
    std::vector<Rate>& own = rates.at(row.rank);
    auto rate = std::ranges::find(own, measured.rate_name, &Rate::name);
    if (rate == own.end()) {
      const EvidenceRow link{
          .pcie_generation = highest_reading(record, row.rank, &EvidenceRow::pcie_generation),
          .pcie_width = highest_reading(record, row.rank, &EvidenceRow::pcie_width)};
      rate =
          own.insert(rate, {.name = measured.rate_name,
                            .resource = measured.resource,
                            .expected = expectation_of(measured, record.ranks.at(row.rank), link)});
    }
    rate->value = std::fmax(rate->value, amount_of(measured) / row.median);
  }
  return rates;
}

/// The job's cores are not the host's fault.
bool is_misplaced(const RankRow& rank, Resource resource) {
  return rank.placement == "far" && resource == Resource::host_link;
}

/// Each GPU's first try at its own work, with the median of its better one.
std::vector<ResultRow> own_work(const Record& record) {
  std::map<std::pair<int, int>, ResultRow> tries;
  for (const ResultRow& row : record.spooled.results.rows_from(0)) {
    const CaseRow& measured = record.cases.at(row.case_row);
    if (measured.role == Role::work && row.status == Status::ok &&
        !is_misplaced(record.ranks.at(row.rank), measured.resource)) {
      const auto [first, is_new] = tries.try_emplace({row.rank, row.case_row}, row);
      // A copy's speed wanders with the host's other traffic.
      if (is_new && measured.resource == Resource::host_link) {
        first->second.median_low = std::fmin(row.median_low, row.median - 2 * row.spread);
      }
      first->second.median = std::fmin(first->second.median, row.median);
    }
  }
  std::vector<ResultRow> rows;
  std::ranges::copy(std::views::values(tries), std::back_inserter(rows));
  return rows;
}

}  // namespace

void hold_against_hardware(Rate& rate) {
  rate.verdict = rate.expected.verdict_on(rate.value);
  rate.sentence = fmt::format("{} {}", rate.name, rate_text(rate.value, rate.resource));
  if (!std::isnan(rate.expected.rate)) {
    rate.sentence += fmt::format(", {:.0f}% of the {} {}", 100 * rate.value / rate.expected.rate,
                                 rate_text(rate.expected.rate, rate.resource), rate.expected.says);
  }
}

double highest_reading(const Record& record, int rank, double EvidenceRow::* column) {
  const auto highest = record.highest_readings.find(rank);
  return highest == record.highest_readings.end() ? missing : highest->second.*column;
}

std::vector<std::vector<Rate>> judge_rates(const Record& record) {
  std::vector<std::vector<Rate>> rates = best_rates(record);
  for (const RankRow& rank : record.ranks) {
    std::erase_if(rates.at(rank.rank),
                  [&](const Rate& rate) { return is_misplaced(rank, rate.resource); });
    std::ranges::for_each(rates.at(rank.rank), hold_against_hardware);
  }
  return rates;
}

std::vector<std::vector<Rate>> slower_than_peers(const Record& record) {
  // Copies are alike only over like links.
  const auto peer_group_of = [&](const ResultRow& row) {
    const RankRow& gpu = record.ranks.at(row.rank);
    const auto of_link = [&](double EvidenceRow::* column) {
      const bool is_copy = record.cases.at(row.case_row).resource == Resource::host_link;
      return is_copy ? fmt::format("{} {}", highest_reading(record, row.rank, column),
                                   gpu.host_path_bandwidth)
                     : "";
    };
    return std::tuple(row.case_row, gpu.gpu_model, of_link(&EvidenceRow::pcie_width),
                      of_link(&EvidenceRow::pcie_generation));
  };
  const std::vector<ResultRow> rows = own_work(record);
  std::map<std::tuple<int, std::string, std::string, std::string>, std::vector<double>> times;
  for (const ResultRow& row : rows) {
    times[peer_group_of(row)].push_back(row.median);
  }
  std::vector<std::vector<Rate>> slower(record.ranks.size());
  for (const ResultRow& row : rows) {
    const CaseRow& measured = record.cases.at(row.case_row);
    const Reference peers =
        reference_of(times.at(peer_group_of(row)),
                     rules().resources.at(std::string(name_of(measured.resource))).limits);
    const bool is_erratic = row.median_low < peers.seconds * (1 + peers.limits.warn / 2);
    if (const Verdict verdict = peers.verdict_on(row.median);
        verdict != Verdict::pass && !is_erratic &&
        peers.seconds >= rules().peers.at("shortest_steady_seconds")) {
      const double amount = amount_of(measured);
      slower.at(row.rank).push_back(
          {.resource = measured.resource,
           .verdict = verdict,
           .sentence =
               fmt::format("{} {}, where the node's other GPUs reach {}",
                           measured.rate_name.empty() ? title_of(measured) : measured.rate_name,
                           rate_text(amount / row.median, measured.resource),
                           rate_text(amount / peers.seconds, measured.resource))});
    }
  }
  return slower;
}

}  // namespace gpumuster
