#include "src/timing/flow_harness.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "src/base/clock.hpp"
#include "src/device/diagnosis.hpp"
#include "src/timing/measurement.hpp"
#include "src/timing/nvtx_range.hpp"

namespace gpumuster {
namespace {

class FlowSampler {
 public:
  FlowSampler(FlowEnd& end, double patience) : end_(end), patience_(patience) {
    if (!end.flow) {
      series_.outcome = {Status::skipped, end.why_not};
    }
  }

  /// A rule of no seconds and no samples only connects the two ends.
  void begin(bool is_first_half, const StoppingRule& rule) {
    rule_ = rule;
    sends_ = end_.sends_first == is_first_half;
    began_ = moved_ = now();
    messages_ = 0;
    marked_ = missing;
    guarded([&] { end_.flow->begin(sends_); });
  }

  [[nodiscard]] bool is_running() const { return series_.outcome.ok() && !end_.flow->has_ended(); }

  /// Whether a message has arrived.
  bool advance() {
    const std::int64_t before = messages_;
    guarded([&] {
      const bool enough = now() - began_ >= rule_.warm_up_seconds + rule_.seconds &&
                          messages_ >= static_cast<std::int64_t>(rule_.fewest);
      end_.flow->advance(enough);
      messages_ = end_.flow->messages();
      const double time = now();
      if (messages_ > before) {
        moved_ = time;
        if (!sends_) {
          sample(time);
        }
      } else if (is_running() && time - moved_ > patience_) {
        throw NothingArrived(fmt::format("nothing arrived for {:g} s", patience_));
      }
    });
    return messages_ > before;
  }

  void rest() {
    guarded([&] { end_.flow->rest(); });
  }

  void add_row_to(Measured& measured, ResultRow row) {
    guarded([&] { series_.outcome.message = end_.flow->check(); });
    if (series_.outcome.ok() && series_.samples.empty()) {
      series_.samples = {whole_};
    } else if (series_.outcome.status == Status::skipped) {
      series_.samples.clear();
    }
    row.partner = end_.partner;
    row.component = static_cast<int>(measured.components.size());
    row.peer = row.component + 1;
    measured.components.insert(measured.components.end(), {end_.own, end_.peer});
    add_row(row, series_, measured);
  }

 private:
  /// Samples run from one arrival to a later one. Those after the rule's time are left out, as
  /// the other flows have stopped by then, unless the flow is too slow to give any before.
  void sample(double time) {
    const double elapsed = time - began_;
    series_.answer = static_cast<double>(messages_);
    whole_ = elapsed / series_.answer;
    if (elapsed < rule_.warm_up_seconds ||
        (elapsed > rule_.warm_up_seconds + rule_.seconds && series_.samples.size() >= 3)) {
      return;
    }
    if (time - marked_ < rule_.seconds / static_cast<double>(rule_.most)) {
      return;
    }
    if (marked_ < time) {
      series_.samples.push_back((time - marked_) / static_cast<double>(messages_ - marked_count_));
    }
    marked_ = time;
    marked_count_ = messages_;
  }

  template <class Step>
  void guarded(Step step) {
    if (!series_.outcome.ok()) {
      return;
    }
    try {
      step();
    } catch (const NothingArrived& error) {
      series_.outcome = {Status::skipped, error.what()};
      series_.answer = 0;
    } catch (...) {
      series_.outcome = current_failure();
      series_.answer = missing;
    }
  }

  FlowEnd& end_;
  double patience_;
  StoppingRule rule_;
  Series series_;
  bool sends_ = false;
  double began_ = 0;
  double moved_ = 0;
  std::int64_t messages_ = 0;
  double marked_ = missing;
  std::int64_t marked_count_ = 0;
  /// For a stream that arrived in one burst.
  double whole_ = missing;
};

void stream(std::vector<FlowSampler>& samplers, const Communicator& world, bool is_first_half,
            const StoppingRule& rule) {
  const WaitingForOthers waiting = world.waiting_for_others();
  for (FlowSampler& sampler : samplers) {
    sampler.begin(is_first_half, rule);
  }
  const auto advance_all = [&] {
    bool has_moved = false;
    for (FlowSampler& sampler : samplers) {
      has_moved |= sampler.advance();
    }
    return has_moved;
  };
  for (auto running = samplers.begin(); running != samplers.end();
       running = std::ranges::find_if(samplers, &FlowSampler::is_running)) {
    if (!advance_all()) {
      running->rest();
    }
  }
  // The other end may still need an answer from this one.
  world.barrier_while(advance_all);
}

}  // namespace

Measured measure_flows(Flows flows, const Communicator& world, const StoppingRule& rule,
                       double patience, const ResultRow& prototype,
                       const std::function<void()>& on_progress) {
  const NvtxRange range("flows");
  std::vector<FlowSampler> samplers;
  samplers.reserve(flows.ends.size());
  for (FlowEnd& end : flows.ends) {
    samplers.emplace_back(end, patience);
  }
  world.barrier();
  for (const StoppingRule& each : {StoppingRule::exactly(0), rule}) {
    for (const bool is_first_half : {true, false}) {
      on_progress();
      stream(samplers, world, is_first_half, each);
    }
  }
  Measured measured{.observations = std::move(flows.observations)};
  for (FlowSampler& sampler : samplers) {
    sampler.add_row_to(measured, prototype);
  }
  return measured;
}

}  // namespace gpumuster
