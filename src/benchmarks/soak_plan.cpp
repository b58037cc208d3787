#include "src/benchmarks/soak_plan.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "src/base/errors.hpp"
#include "src/timing/exchange.hpp"

namespace gpumuster {
namespace {

constexpr double cycles_of_a_short_soak = 10;
constexpr double longest_cycle_seconds = 600;
/// What a row keeps of its samples, so that the file grows by the cycle and not by the second.
constexpr double most_stretches = 12;

bool is_retest(const Case& planned) { return planned.streams && planned.streams->attempt > 1; }

/// The memory test comes first, since copies are slow for a moment after it. The network is last.
int place_in_cycle(const Case& planned) {
  if (planned.exchange || planned.streams) {
    return planned.exchange ? 2 : 3;
  }
  return planned.row.resource == Resource::memory ? 0 : 1;
}

bool is_larger_of(const CaseRow& row, const CaseRow& other) {
  return std::tie(row.benchmark, row.variant) == std::tie(other.benchmark, other.variant) &&
         row.bytes > other.bytes;
}

Case repeated(Case planned) {
  CaseRow& row = planned.row;
  // The variant of a sustained load is its length.
  row.variant = row.variant.empty() || row.sustained != 0 ? "soak" : row.variant + ", soak";
  row.sustained = 0;
  row.role = Role::soak;
  planned.metrics.resize(1);
  if (const MakeWorkload make = planned.soak.value().make) {
    planned.make = make;
  }
  if (planned.exchange) {
    auto last_size = std::make_shared<ExchangePlan>(*planned.exchange);
    last_size->next_bytes = 0;
    planned.exchange = last_size;
  }
  return planned;
}

}  // namespace

void check_has_soak(const Selection& selection, const std::vector<Case>& plan) {
  if (selection.soak_seconds > 0 && std::ranges::none_of(plan, [](const Case& planned) {
        return planned.soak && planned.skip_reason.empty();
      })) {
    refuse(
        "--soak would have no effect; it repeats compute, memory and sm on a GPU, pairs and nccl "
        "between GPUs, and link between nodes");
  }
}

void check_soak_fits(const Selection& selection, double seconds_left) {
  const double for_suite = Request{selection}.by_suite(60, 180, 480);
  if (selection.soak_seconds > 0 && selection.soak_seconds + for_suite > seconds_left) {
    // What a job without a soak gets, as in analysis/gpumuster/launch/time_limit.py.
    const long minutes = std::lround(std::ceil(selection.soak_seconds / 60)) + 20;
    refuse(
        "--soak {:g} and the suite before it would outlast this job, which has {:.0f} min left; "
        "submit it again with --time={}:{:02}:00",
        selection.soak_seconds, seconds_left / 60, minutes / 60, minutes % 60);
  }
}

SoakPlan::SoakPlan(const std::vector<Case>& plan, const std::vector<int>& rounds, double seconds,
                   double deadline)
    : seconds_(seconds),
      deadline_(deadline),
      cycle_seconds_(std::min(seconds / cycles_of_a_short_soak, longest_cycle_seconds)) {
  std::vector<std::size_t> chosen;
  for (std::size_t index = 0; index < plan.size(); ++index) {
    if (plan[index].soak && plan[index].skip_reason.empty() && rounds.at(index) > 0) {
      std::erase_if(chosen, [&](std::size_t other) {
        return plan[index].exchange && is_larger_of(plan[index].row, plan[other].row);
      });
      chosen.push_back(index);
    }
  }
  std::ranges::stable_sort(chosen, {},
                           [&](std::size_t index) { return place_in_cycle(plan[index]); });

  std::map<std::string, double> cases_of;
  double all_weight = 0;
  for (const std::size_t index : chosen) {
    if (!is_retest(plan[index]) && cases_of[plan[index].row.benchmark]++ == 0) {
      all_weight += plan[index].soak.value().weight;
    }
  }
  for (const std::size_t index : chosen) {
    Case& added = cases_.emplace_back(repeated(plan[index]));
    Soaking& soak = added.soak.value();
    // A stream runs one way, and then the other.
    const double share = soak.weight / all_weight / cases_of[added.row.benchmark] /
                         (added.streams ? 2 : rounds[index]);
    shares_.push_back(is_retest(added) ? 0 : share);
    if (!added.streams) {
      // A soak that is too short for this has only one cycle, so nothing to compare it with.
      soak.least_seconds = std::min(soak.least_seconds, share * seconds);
      cycle_seconds_ = std::max(cycle_seconds_, soak.least_seconds / share);
    }
  }
}

void SoakPlan::time_next_cycle(double elapsed) {
  // What setting up, retests and saving took in the last cycle, they will take in the next.
  const double overhead = elapsed - last_began_ - last_given_;
  const double left = seconds_ - elapsed;
  const double cycles =
      std::max(1.0, std::floor(left / std::max(cycle_seconds_, 2 * overhead) + 0.5));
  // A little over, or a whole new cycle would begin for the last moment.
  const double length = left / cycles * (cycles == 1 ? 1.02 : 1);
  last_began_ = elapsed;
  last_given_ = std::clamp(length - overhead, 0.0, 2 * length);

  for (std::size_t index = 0; index < cases_.size(); ++index) {
    Case& next = cases_[index];
    double seconds = shares_[index] * last_given_;
    if (next.exchange || next.streams) {
      // A round between ranks shows its progress only by ending.
      seconds = std::min(seconds, deadline_ / 8);
    }
    const double least = next.soak.value().least_seconds;
    seconds = std::max(seconds, least);
    if (next.streams) {
      next.stopping.value().seconds = seconds;
    } else {
      next.stopping = StoppingRule::lasting(seconds);
      next.stretches = static_cast<std::size_t>(
          least > 0 ? std::clamp(seconds / least, 1.0, most_stretches) : most_stretches / 3);
    }
  }
}

}  // namespace gpumuster
