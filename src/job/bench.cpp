#include "src/job/bench.hpp"

#include <algorithm>

#include "src/base/clock.hpp"
#include "src/benchmarks/plan.hpp"
#include "src/device/diagnosis.hpp"
#include "src/device/monitor.hpp"
#include "src/timing/team_harness.hpp"

namespace gpumuster {
namespace {

/// Time on top of the deadline, for work that is long by request and not by a fault.
double extra_seconds(const Case& measured) {
  constexpr double host_seconds_per_element = 1e-6;
  constexpr Index short_on_host = Index{1} << 22;
  if (measured.row.where == Where::host && measured.row.elements > short_on_host) {
    return host_seconds_per_element * static_cast<double>(measured.row.elements);
  }
  return measured.stopping ? measured.stopping->seconds : 0;
}

}  // namespace

Bench::Bench(Job& job, Seat& seat, const Environment& environment, Suite suite, double deadline)
    : job_(job),
      seat_(seat),
      environment_(environment),
      suite_(suite),
      deadline_(deadline),
      began_(now()) {}

double Bench::clock() const { return now() - began_; }

Device& Bench::device_for(const Case& measured) {
  return measured.row.where == Where::gpu ? *gpu_ : host_;
}

void Bench::open_gpu() {
  const std::string phase = "opening the GPU";
  job_.begin(phase);
  if (seat_.gpu && seat_.outcome.ok()) {
    if (const Outcome outcome = attempt([&] { gpu_ = environment_.open_gpu(*seat_.gpu); });
        !outcome.ok()) {
      seat_.give_up(outcome, phase);
    }
  }
  // Only now: NVML keeps the driver awake, which would shorten the start-up that children time.
  // And not for a GPU that hangs, where it would hang too.
  if (seat_.gpu && seat_.outcome.status != Status::timeout) {
    sensors_.emplace(environment_.nvml_library, seat_.gpu->uuid).describe(seat_.row);
  }
  job_.introduce(seat_.row);
}

void Bench::close_gpu() {
  job_.begin("closing the GPU");
  sensors_.reset();
  gpu_.reset();
}

void Bench::run(const Case& measured, int first_case, int attempt) {
  const Layout& layout = seat_.layout;
  const int turns = measured.in_turns ? std::ranges::max(layout.ranks_on) : 1;
  for (int turn = 0; turn < turns; ++turn) {
    job_.begin(title_of(measured.row),
               {first_case, static_cast<int>(measured.metrics.size()), attempt},
               extra_seconds(measured));
    const bool takes_part =
        measured.takes_part && (!measured.in_turns || layout.local_rank[seat_.row.rank] == turn);
    job_.submit(measure(
        measured, takes_part,
        {.rank = seat_.row.rank, .case_row = first_case, .attempt = attempt, .started = clock()}));
  }
}

Measured Bench::measure(const Case& measured, bool takes_part, ResultRow prototype) {
  Measurement measurement(measured);
  std::vector<EvidenceRow> evidence;
  const auto watched = [&](const std::function<void()>& load) {
    prototype.started = clock();
    if (measured.row.where != Where::gpu || !sensors_ || !sensors_->available()) {
      load();
      return;
    }
    const Monitor monitor(evidence, [&] {
      EvidenceRow row = sensors_->read(seat_.sharers);
      row.rank = prototype.rank;
      row.case_row = prototype.case_row;
      row.time = clock();
      return row;
    });
    load();
  };
  const auto rows = [&] {
    prototype.ended = clock();
    Measured so_far = measurement.rows(prototype);
    so_far.evidence = evidence;
    return so_far;
  };

  const std::unique_ptr<Workload> work =
      takes_part ? measure_own_part(measured, measurement, watched) : nullptr;
  if (measured.has_team()) {
    job_.hold(rows());
    if (const auto team = job_.world().split(work ? measured.team : -1)) {
      StoppingRule rule = stopping_rule(measured, suite_, deadline_);
      // These times depend on the slowest of many, and seldom settle.
      rule.most = std::min(rule.most, std::max(rule.trusted, rule.most / 2));
      const auto sample = [&] {
        measure_together(measured, *work, device_for(measured), *team, rule, measurement);
      };
      measured.has(Interval::device) ? sample() : watched(sample);
    }
  }
  return rows();
}

std::unique_ptr<Workload> Bench::measure_own_part(const Case& measured, Measurement& into,
                                                  const UnderLoad& under_load) {
  const StoppingRule rule = stopping_rule(measured, suite_, deadline_);
  if (!measured.skip_reason.empty()) {
    into.fail({Status::skipped, measured.skip_reason});
  } else if (measured.row.where == Where::gpu && !seat_.outcome.ok()) {
    into.fail(seat_.outcome);
  } else if (measured.probes.empty()) {
    return measure_alone(measured, device_for(measured), rule, into, under_load);
  } else if (const Outcome outcome =
                 measure_in_children(measured, seat_.prober.value(), seat_.gpu.value(), rule, into);
             outcome.status == Status::timeout) {
    // What hung the child would hang the rank.
    seat_.give_up(outcome, title_of(measured.row));
  }
  return nullptr;
}

}  // namespace gpumuster
