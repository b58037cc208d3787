#include "src/job/case_runner.hpp"

#include <algorithm>
#include <chrono>
#include <future>
#include <thread>

#include "src/base/clock.hpp"
#include "src/benchmarks/plan.hpp"
#include "src/device/diagnosis.hpp"
#include "src/job/network_runner.hpp"
#include "src/job/roll_call.hpp"
#include "src/timing/team_harness.hpp"

namespace gpumuster {
namespace {

/// Whether it lasts a set time, in samples that each rank takes by itself.
bool shows_progress(const Case& measured) {
  return measured.stopping && measured.stopping->seconds > 0 && measured.probes.empty() &&
         !measured.has_team();
}

/// Time on top of the deadline, for work that is long by request and not by a fault.
double extra_seconds(const Case& measured) {
  constexpr double host_seconds_per_element = 1e-6;
  constexpr Index short_on_host = Index{1} << 22;
  if (measured.row.where == Where::host && measured.row.elements > short_on_host) {
    return host_seconds_per_element * static_cast<double>(measured.row.elements);
  }
  return measured.stopping && !shows_progress(measured) ? measured.stopping->seconds : 0;
}

/// Sets the work up now. What is given back hands it over once, or throws what `make` threw.
MakeWorkload made_already(const MakeWorkload& make, Device& device) {
  std::packaged_task<std::unique_ptr<Workload>()> task([&] {
    device.synchronize();
    return make(device);
  });
  const auto made = std::make_shared<std::future<std::unique_ptr<Workload>>>(task.get_future());
  task();
  return [made](Device& /*device*/) { return made->get(); };
}

}  // namespace

CaseRunner::CaseRunner(Job& job, RankSetup& setup, const Environment& environment, Suite suite,
                       double deadline)
    : job_(job),
      setup_(setup),
      environment_(environment),
      suite_(suite),
      deadline_(deadline),
      began_(now()) {}

double CaseRunner::clock() const { return now() - began_; }

Device& CaseRunner::device_for(const Case& measured) {
  return measured.row.where == Where::gpu ? *gpu_ : host_;
}

void CaseRunner::open_gpu() {
  const std::string phase = "opening the GPU";
  job_.begin(phase);
  if (setup_.gpu && setup_.outcome.ok()) {
    if (const Outcome outcome = attempt([&] { gpu_ = environment_.open_gpu(*setup_.gpu); });
        !outcome.ok()) {
      setup_.give_up(outcome, phase);
    }
  }
  // Only now: NVML keeps the driver awake, which would shorten the start-up that children time.
  // And not for a GPU that hangs, where it would hang too.
  const bool hangs = setup_.outcome.status == Status::timeout;
  const bool is_first_of_node = setup_.layout.local_rank[setup_.row.rank] == 0;
  evidence_
      .emplace(environment_.evidence_on(setup_.row.node), hangs ? "" : setup_.row.gpu_uuid,
               is_first_of_node)
      .describe(setup_.row);
  // At once, since what the kernel has logged may explain a hang in the very first case.
  Measured so_far;
  report_evidence(0, so_far);
  job_.introduce(setup_.row);
  job_.submit(so_far);
}

void CaseRunner::report_evidence(std::size_t first_reading, Measured& into, bool is_last) {
  evidence_.value().update(clock(), is_last);
  evidence_->report(setup_.row, first_reading, into);
}

void CaseRunner::close_gpu() {
  job_.begin("closing the GPU");
  Measured last;
  report_evidence(evidence_.value().reading_count(), last, true);
  job_.submit(last);
  evidence_.reset();
  gpu_.reset();
}

void CaseRunner::begin_cycle(double seconds_between_readings) {
  evidence_.value().go_on_for_long(seconds_between_readings);
}

void CaseRunner::run(const Case& measured, int first_case, int attempt) {
  if (measured.streams) {
    run_streams(measured, first_case, job_, environment_,
                setup_.outcome.ok() ? gpu_.get() : nullptr, deadline_, [this] { return clock(); });
    return;
  }
  const ExpectedRows expected{first_case, static_cast<int>(measured.metrics.size()), attempt};
  const bool takes_part = measured.takes_part && !(measured.is_of_soak() && has_failed());
  if (measured.in_turns && setup_.layout.has_shared_node()) {
    run_in_turns(measured, takes_part, expected);
  } else {
    run_phase(measured, takes_part, expected);
  }
  if (gpu_ && takes_part && measured.row.where == Where::gpu && measured.skip_reason.empty()) {
    cleared_at_ = std::max(cleared_at_, now()) + gpu_->seconds_to_clear(measured.memory_bytes);
  }
}

void CaseRunner::run_in_turns(Case measured, bool takes_part, const ExpectedRows& expected) {
  if (measured.make) {
    job_.begin(title_of(measured.row), expected, extra_seconds(measured));
    if (takes_part && obstacle_to(measured).ok()) {
      measured.make = made_already(measured.make, device_for(measured));
    }
  }
  const Layout& layout = setup_.layout;
  // Freeing memory takes the driver's locks, so it waits until the last turn is over.
  std::unique_ptr<Workload> own;
  for (int turn = 0; turn < std::ranges::max(layout.ranks_on); ++turn) {
    const bool is_own = takes_part && layout.local_rank[setup_.row.rank] == turn;
    if (auto work = run_phase(measured, is_own, expected)) {
      own = std::move(work);
    }
  }
}

std::unique_ptr<Workload> CaseRunner::run_phase(const Case& measured, bool takes_part,
                                                const ExpectedRows& expected) {
  job_.begin(title_of(measured.row), expected, extra_seconds(measured));
  auto [rows, work] = measure(measured, takes_part,
                              {.rank = setup_.row.rank,
                               .case_row = expected.first_case,
                               .attempt = expected.attempt,
                               .started = clock()});
  if (!measured.in_turns) {
    work.reset();
  }
  has_failed_ |= measured.row.where == Where::gpu &&
                 std::ranges::any_of(rows.results, [](const ResultRow& row) {
                   return row.status > Status::implausible;
                 });
  job_.submit(rows);
  return std::move(work);
}

std::unique_ptr<ExchangeRunner> CaseRunner::exchange_runner() {
  const auto watch = [this](const std::function<void()>& load, int case_row, Measured& rows) {
    const std::size_t earlier_readings = evidence_.value().reading_count();
    evidence_->watch(load, setup_.sharers, [&] {
      return EvidenceRow{.rank = setup_.row.rank, .case_row = case_row, .time = clock()};
    });
    report_evidence(earlier_readings, rows);
  };
  const auto keep = [this](const ObservationRow& seen) { evidence_.value().keep({seen}, clock()); };
  return std::make_unique<ExchangeRunner>(
      job_, setup_, environment_,
      ExchangeRunner::Lent{gpu_.get(), [this] { return clock(); }, watch, keep}, suite_, deadline_);
}

CaseRunner::Done CaseRunner::measure(const Case& measured, bool takes_part, ResultRow prototype) {
  Measurement measurement(measured);
  const std::size_t earlier_readings = evidence_ ? evidence_->reading_count() : 0;
  const auto watched = [&](const std::function<void()>& load) {
    std::this_thread::sleep_for(std::chrono::duration<double>(cleared_at_ - now()));
    prototype.started = clock();
    if (measured.row.where != Where::gpu || !evidence_) {
      load();
      return;
    }
    evidence_->watch(load, setup_.sharers, [&] {
      return EvidenceRow{.rank = prototype.rank, .case_row = prototype.case_row, .time = clock()};
    });
  };
  const auto rows = [&] {
    prototype.ended = clock();
    Measured so_far = measurement.rows(prototype);
    if (evidence_) {
      report_evidence(earlier_readings, so_far);
    }
    return so_far;
  };

  RollCall roll_call(job_, deadline_);
  const auto on_progress = [&, is_wanted = shows_progress(measured)] {
    if (is_wanted) {
      roll_call.note_progress();
    }
  };
  std::unique_ptr<Workload> work =
      takes_part ? measure_own_part(measured, measurement, watched, on_progress) : nullptr;
  if (evidence_) {
    evidence_->keep(measurement.observations, clock());
  }
  if (shows_progress(measured)) {
    Measured own = rows();
    job_.hold(own);
    work.reset();
    roll_call.wait_for_the_rest();
    return {std::move(own), nullptr};
  }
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
  return {rows(), std::move(work)};
}

Outcome CaseRunner::obstacle_to(const Case& measured) const {
  if (!measured.skip_reason.empty()) {
    return {Status::skipped, measured.skip_reason};
  }
  return measured.row.where == Where::gpu ? setup_.outcome : Outcome{};
}

std::unique_ptr<Workload> CaseRunner::measure_own_part(const Case& measured, Measurement& into,
                                                       const UnderLoad& under_load,
                                                       const std::function<void()>& on_progress) {
  const StoppingRule rule = stopping_rule(measured, suite_, deadline_);
  if (const Outcome obstacle = obstacle_to(measured); !obstacle.ok()) {
    into.fail(obstacle);
  } else if (measured.probes.empty()) {
    return measure_alone(measured, device_for(measured), rule, into, under_load, on_progress);
  } else if (const Outcome outcome = measure_in_children(measured, setup_.prober.value(),
                                                         setup_.gpu.value(), rule, into);
             outcome.status == Status::timeout) {
    // What hung the child would hang the rank.
    setup_.give_up(outcome, title_of(measured.row));
  }
  return nullptr;
}

}  // namespace gpumuster
