#include "src/health/peer_copies.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "src/rules/architectures.hpp"

namespace gpumuster {
namespace {

struct Copy {
  ResultRow row;
  Rate rate;

  [[nodiscard]] bool has(int gpu) const { return row.rank == gpu || row.partner == gpu; }
  [[nodiscard]] double share() const { return rate.value / rate.expected.rate; }
};

/// Rates are stated to a few digits, and a timer may be a little off.
constexpr double ceiling = 1.05;

/// What `gpu` should reach. `best` is the fastest that copies wired like this one have gone, which
/// decides where the driver has not said what its NVLinks lead to.
Expectation expected_of(const Record& record, const RankRow& gpu, const ResultRow& row,
                        double best) {
  const Figures& rule = rules().pairs;
  const auto at_size =
      [&, bytes = static_cast<double>(record.cases.at(row.case_row).bytes)](double rate) {
        return bytes / (bytes / rate + 1e-6 * rule.at("latency_us"));
      };
  const Architecture built = architecture_of(gpu.compute_capability, gpu.peak_bandwidth);
  if (row.path != "nvlink") {
    const double trained =
        pcie_rate(highest_reading(record, gpu.rank, &EvidenceRow::pcie_generation),
                  highest_reading(record, gpu.rank, &EvidenceRow::pcie_width));
    const double line = std::fmin(trained > 0 ? trained : pcie_rate(built["pcie_generation"], 16),
                                  gpu.host_path_bandwidth);
    return Expectation::of(at_size(rule.at("pcie") * line), "loose",
                           fmt::format("that PCIe paths of {:.0f} GB/s allow", line / 1e9));
  }
  // The driver's figure counts the error correction too.
  const double step = rules().nvlink_step;
  const double rate =
      std::fmax(std::floor(gpu.nvlink_rate / step) * step, 1e9 * built["nvlink_gb_per_s"]);
  double links = gpu.nvlinks_per_peer > 0 ? gpu.nvlinks_per_peer : gpu.nvlinks_up;
  const double gpus = std::fmax(gpu.gpus_in_node, static_cast<double>(record.ranks.size()));
  const bool has_switch = !is_card(gpu.gpu_model) && built["tensor_flop"] > 0 &&
                          (!gpu.nvlink_domain.empty() || gpus > built["most_nvlink_peers"] + 1);
  if (const double in_mesh = std::fmax(std::floor(links / built["most_nvlink_peers"]), 1);
      gpu.nvlink_peer.empty() && !has_switch && !is_bridged_in_twos(gpu.gpu_model) &&
      best <= ceiling * in_mesh * rate) {
    links = in_mesh;
  }
  return Expectation::of(at_size(built["pair"] * links * rate), "nvlink",
                         fmt::format("that {:.0f} NVLink{} of {:g} GB/s allow", links,
                                     links == 1 ? "" : "s", rate / 1e9));
}

std::vector<Copy> copies_in(const Record& record) {
  std::vector<Copy> copies;
  double fastest = 0;
  for (const ResultRow& row : record.spooled.results.rows_from(0)) {
    if (const CaseRow& measured = record.cases.at(row.case_row); measured.scope == scope::pair) {
      const double value = static_cast<double>(measured.bytes) / row.median;
      copies.push_back(
          {row, {.name = measured.rate_name, .resource = measured.resource, .value = value}});
      fastest = std::fmax(fastest, row.path == "nvlink" ? value : 0);
    }
  }
  for (auto& [row, rate] : copies) {
    const RankRow& sender = record.ranks.at(row.rank);
    // A board joins all its pairs alike, so its fastest shows how they are wired.
    const bool is_alike =
        record.ranks.size() == 2 ||
        (!is_card(sender.gpu_model) &&
         architecture_of(sender.compute_capability, sender.peak_bandwidth)["tensor_flop"] > 0);
    const double best = is_alike ? fastest : rate.value;
    rate.expected = std::ranges::min(expected_of(record, sender, row, best),
                                     expected_of(record, record.ranks.at(row.partner), row, best),
                                     {}, &Expectation::rate);
    hold_against_hardware(rate);
    rate.verdict = rate.expected.verdict_on(rate.value * row.median / row.median_low);
  }
  return copies;
}

/// The GPUs that are bad with each of several partners, as senders or as receivers.
std::set<int> shared_by(const std::vector<Copy>& bad, const std::vector<Copy>& tried) {
  std::set<int> one_way;
  std::set<int> both_ways;
  for (const auto end : {&ResultRow::rank, &ResultRow::partner}) {
    for (const Copy& copy : bad) {
      const int gpu = copy.row.*end;
      const auto is_its = [&](const Copy& other) { return other.row.*end == gpu; };
      const auto has_it = [&](const Copy& other) { return other.has(gpu); };
      if (const auto count = std::ranges::count_if(bad, is_its);
          count > 1 && count == std::ranges::count_if(tried, is_its)) {
        one_way.insert(gpu);
        if (std::ranges::count_if(bad, has_it) == std::ranges::count_if(tried, has_it)) {
          both_ways.insert(gpu);
        }
      }
    }
  }
  if (bad.size() == tried.size()) {
    return {};
  }
  return both_ways.empty() ? one_way : both_ways;
}

/// `bad` begins with the worst.
void locate(const Record& record, std::vector<Copy> bad, const std::vector<Copy>& tried,
            std::vector<CopyFault>& faults) {
  const auto add = [&](int rank, std::vector<int> ranks, const Copy& copy, const std::string& who) {
    const bool is_slow = copy.row.status == Status::ok;
    const std::array codes{"gpu-fabric-error", "gpu-link-error", "slow-gpu-fabric",
                           "slow-gpu-link"};
    faults.push_back({rank,
                      std::move(ranks),
                      is_slow ? 1 / copy.share() - 1 : missing,
                      {is_slow ? copy.rate.verdict : Verdict::fail,
                       codes.at(2 * static_cast<std::size_t>(is_slow) + (rank >= 0 ? 1 : 0)),
                       who + ": " + (is_slow ? copy.rate.sentence : copy.row.message)}});
  };
  const std::set<int> culprits = shared_by(bad, tried);
  for (const int gpu : culprits) {
    const auto has_it = [&](const Copy& copy) { return copy.has(gpu); };
    add(gpu, {gpu}, *std::find_if(bad.rbegin(), bad.rend(), has_it), "with every other GPU");
  }
  std::erase_if(bad, [&](const Copy& copy) {
    return culprits.contains(copy.row.rank) || culprits.contains(copy.row.partner);
  });
  std::set<int> ranks;
  for (const Copy& copy : bad) {
    ranks.insert({copy.row.rank, copy.row.partner});
  }
  if (!bad.empty()) {
    const ResultRow& worst = bad.front().row;
    add(-1, {ranks.begin(), ranks.end()}, bad.front(),
        fmt::format("in {} of {} directions, as from {} to {}", bad.size(), tried.size(),
                    gpu_name(record.ranks.at(worst.rank)),
                    gpu_name(record.ranks.at(worst.partner))));
  }
}

}  // namespace

CopyHealth judge_peer_copies(const Record& record) {
  CopyHealth health;
  const std::vector<Copy> all = copies_in(record);
  std::vector<Copy> timed;
  std::vector<Copy> wrong;
  for (const Copy& copy : all) {
    if (copy.row.status != Status::ok) {
      wrong.push_back(copy);
    } else if (copy.rate.expected.rate > 0) {
      timed.push_back(copy);
    }
  }
  std::ranges::stable_sort(timed, {}, &Copy::share);
  std::vector<Copy> slow;
  for (const Copy& copy : timed) {
    health.best[copy.row.rank] = copy.rate;
    if (copy.rate.verdict != Verdict::pass) {
      slow.push_back(copy);
    }
  }
  locate(record, wrong, all, health.faults);
  locate(record, slow, timed, health.faults);
  return health;
}

}  // namespace gpumuster
