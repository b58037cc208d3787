#include "src/timing/exchange_harness.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>

#include "src/base/clock.hpp"
#include "src/base/statistics.hpp"
#include "src/device/diagnosis.hpp"
#include "src/nccl/team_fault.hpp"
#include "src/timing/harness.hpp"
#include "src/timing/nvtx_range.hpp"

namespace gpumuster {
namespace {

/// A sample on the device's clock repeats short work, so that the ranks' uneven starts count
/// little.
constexpr double shortest_sample_seconds = 0.02;
constexpr int most_repeats = 20;
/// Calls this long are steady, and five of each would make a slow network's run very long.
constexpr double long_call_seconds = 0.1;
constexpr int fewest_long_calls = 3;

/// Which member's trouble speaks for the team. One rank's error makes the others time out.
enum class Trouble : std::uint8_t { none, team_hangs, team_fails, own };

/// Every method makes the same MPI calls on all members, whatever has failed.
class ExchangeSampler {
 public:
  ExchangeSampler(const Case& measured, Exchange& work, const ExchangeTools& tools,
                  const Communicator& team, Measurement& into)
      : case_(measured), work_(work), tools_(tools), team_(team), into_(into) {}

  Ending run(StoppingRule rule) {
    guarded([&] { work_.join(team_); });
    std::vector<double> samples;
    if (all_are_well()) {
      samples = sample(rule);
    }
    Ending ending = conclusion();
    if (ending.outcome.ok()) {
      ending.seconds = median(samples);
      ending.path = work_.path();
    }
    if (ending.outcome.ok() && failed_gates_ == most_failed_gates) {
      ending.outcome.message =
          "timed without the gate, because launches block: the time includes the launch";
    }
    into_.each([](Interval /*all*/) { return true; },
               [&](Series& series) {
                 series.outcome = ending.outcome;
                 series.answer = ending.outcome.ok() ? work_.answer() : missing;
               });
    return ending;
  }

 private:
  std::vector<double> sample(StoppingRule rule) {
    // NCCL connects the ranks, and the driver loads the kernels, in the first call.
    const Interval interval = case_.metrics.front().interval;
    into_.add_first(interval, checked([&] { return on_host_clock(); }));
    const double warm = team_.max(checked([&] { return on_host_clock(); }));
    if (!all_are_well()) {
      return {};
    }
    repeats_ =
        static_cast<int>(std::clamp<double>(shortest_sample_seconds / warm, 1, most_repeats));
    if (warm >= long_call_seconds) {
      rule.fewest = std::min<std::size_t>(rule.fewest, fewest_long_calls);
    }

    std::vector<double> samples;
    for (const double began = now(); wants_more(!rule.satisfied(samples, now() - began));) {
      const double seconds = checked(
          [&] { return interval == Interval::device ? on_device_clock() : on_host_clock(); });
      // The slowest member's time decides when to stop: one that only receives may take none.
      if (const double slowest = team_.max(seconds); slowest > 0) {
        samples.push_back(slowest);
        into_.add(interval, seconds);
      }
      if (case_.has(Interval::combine)) {
        into_.add(Interval::combine, checked([&] { return combining(); }));
      }
    }
    return samples;
  }

  /// The time that `timed` takes of a new sample, or 0.
  template <class Timed>
  double checked(Timed timed) {
    guarded([&] {
      work_.prepare(++sample_number_);
      into_.cache = prepare_cache(case_, tools_.device);
    });
    // The members also start together from here.
    if (!all_are_well()) {
      return 0;
    }
    const double seconds = timed();
    if (all_are_well()) {
      guarded([&] { work_.check(); });
    }
    return trouble_ == Trouble::none ? seconds : 0;
  }

  double on_host_clock() {
    return guarded([&] {
      work_.enqueue();
      work_.finish();
    });
  }

  double combining() {
    on_host_clock();
    return all_are_well() ? guarded([&] { work_.combine(); }) : 0;
  }

  /// The gates open once every member has enqueued all its work. 0 if one gave way before.
  double on_device_clock() {
    const bool gated = failed_gates_ < most_failed_gates;
    bool must_meet = gated;
    const auto meet = [&] {
      if (std::exchange(must_meet, false)) {
        team_.barrier();
      }
    };
    std::optional<double> seconds;
    guarded([&] {
      tools_.device.time(
          [&] {
            for (int repeat = 0; repeat < repeats_; ++repeat) {
              work_.enqueue();
            }
            meet();
          },
          gated);
      work_.finish();
      seconds = tools_.device.elapsed();
    });
    meet();
    if (team_.max(seconds ? 0 : 1) != 0) {
      failed_gates_ += gated ? 1 : 0;
      return 0;
    }
    failed_gates_ = gated ? 0 : failed_gates_;
    return *seconds / repeats_;
  }

  /// The step's seconds. It is left out once this rank has trouble.
  template <class Step>
  double guarded(Step step) {
    if (trouble_ != Trouble::none) {
      return 0;
    }
    double seconds = 0;
    const Outcome own = attempt([&] {
      try {
        seconds = seconds_of(step);
      } catch (const TeamFault& fault) {
        trouble_ = fault.status() == Status::timeout ? Trouble::team_hangs : Trouble::team_fails;
        outcome_ = {fault.status(), fmt::format("on rank {}, {}", tools_.rank, fault.what())};
        // This throws if the cause is this rank's own broken GPU.
        tools_.links.is_idle();
      }
    });
    if (!own.ok()) {
      trouble_ = Trouble::own;
      outcome_ = own;
    }
    return seconds;
  }

  bool all_are_well() { return team_.max(static_cast<int>(trouble_)) == 0; }

  bool wants_more(bool own_wish) {
    std::array flags{static_cast<int>(trouble_), own_wish ? 1 : 0};
    team_.max_in_place<int>(flags);
    return flags[0] == 0 && flags[1] != 0;
  }

  Ending conclusion() {
    const auto worst = static_cast<Trouble>(team_.max(static_cast<int>(trouble_)));
    if (worst == Trouble::none) {
      return {};
    }
    const int speaker = -team_.max(trouble_ == worst ? -team_.rank() : -team_.size());
    Outcome told = outcome_;
    if (worst == Trouble::own && is_finding(told.status)) {
      told = {Status::skipped, fmt::format("rank {} of its group has failed", tools_.rank)};
    }
    told = unpack<Outcome>(team_.broadcast(pack(told), speaker));
    return trouble_ == Trouble::own ? Ending{outcome_, false} : Ending{told};
  }

  const Case& case_;
  Exchange& work_;
  const ExchangeTools& tools_;
  const Communicator& team_;
  Measurement& into_;
  Trouble trouble_ = Trouble::none;
  Outcome outcome_;
  std::uint32_t sample_number_ = 0;
  int repeats_ = 1;
  int failed_gates_ = 0;
};

}  // namespace

Ending measure_exchange(const Case& measured, Exchange& work, const ExchangeTools& tools,
                        const Communicator& team, StoppingRule rule, Measurement& into) {
  const NvtxRange range("exchange");
  return ExchangeSampler(measured, work, tools, team, into).run(rule);
}

}  // namespace gpumuster
