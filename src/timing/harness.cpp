#include "src/timing/harness.hpp"

#include <algorithm>
#include <ctime>

#include "src/base/clock.hpp"
#include "src/base/errors.hpp"
#include "src/device/diagnosis.hpp"
#include "src/timing/nvtx_range.hpp"

namespace gpumuster {
namespace {

double thread_cpu_seconds() {
  timespec time{};
  check_errno(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time), "clock_gettime");
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

class Sampler {
 public:
  Sampler(const Case& measured, Workload& work, Device& device, Measurement& into,
          const std::function<void()>& on_progress)
      : case_(measured), work_(work), device_(device), into_(into), on_progress_(on_progress) {}

  /// Never gated: the driver loads a kernel at its first launch, and waits for the GPU to do so.
  void first_call() {
    const NvtxRange range("first call");
    device_.synchronize();
    work_.prepare();
    const double cpu_start = thread_cpu_seconds();
    double start = 0;
    device_.time(
        [&] {
          start = now();
          work_.enqueue();
          into_.add_first(Interval::enqueue, now() - start);
        },
        false);
    work_.finish();
    const double total = now() - start;
    into_.add_first(Interval::cpu, thread_cpu_seconds() - cpu_start);
    into_.add_first(Interval::total, total);
    into_.add_first(Interval::overhead, total - case_.busy_seconds);
    into_.add_first(Interval::device, device_.elapsed().value_or(missing));
    work_.check();
  }

  void warm_up(double seconds) {
    const NvtxRange range("warm-up");
    const double start = now();
    do {
      work_.prepare();
      work_.enqueue();
      work_.finish();
      work_.check();
    } while (now() - start < seconds);
  }

  void sample_device_clock(const StoppingRule& rule) {
    const NvtxRange range("device clock");
    // One gate may give way because the host was held up. When several in a row do, launches block.
    int failed_gates = 0;
    std::vector<double> samples;
    for (const double start = now(); !rule.satisfied(samples, now() - start);) {
      into_.cache = prepare_cache(case_, device_);
      work_.prepare();
      const bool gated = failed_gates < most_failed_gates;
      device_.time([&] { work_.enqueue(); }, gated);
      work_.finish();
      const std::optional<double> seconds = device_.elapsed();
      work_.check();
      on_progress_();
      if (!seconds) {
        ++failed_gates;
        continue;
      }
      failed_gates = gated ? 0 : failed_gates;
      samples.push_back(*seconds);
      into_.add(Interval::device, *seconds);
    }
    if (failed_gates == most_failed_gates) {
      into_.each(
          [](Interval interval) { return interval == Interval::device; },
          [](Series& series) {
            series.outcome.message =
                "timed without the gate, because launches block: the time includes the launch";
          });
    }
  }

  /// Apart from the device's samples, so that neither events nor the gate are in these times.
  void sample_host_clock(const StoppingRule& rule) {
    const NvtxRange range("host clock");
    std::vector<double> samples;
    for (const double began = now(); !rule.satisfied(samples, now() - began);) {
      into_.cache = prepare_cache(case_, device_);
      work_.prepare();
      const double cpu_start = thread_cpu_seconds();
      const double start = now();
      work_.enqueue();
      const double enqueued = now();
      work_.finish();
      const double total = now() - start;
      into_.add(Interval::cpu, thread_cpu_seconds() - cpu_start);
      work_.check();
      on_progress_();
      samples.push_back(total - case_.busy_seconds);
      into_.add(Interval::enqueue, enqueued - start);
      into_.add(Interval::total, total);
      into_.add(Interval::overhead, samples.back());
    }
  }

 private:
  const Case& case_;
  Workload& work_;
  Device& device_;
  Measurement& into_;
  const std::function<void()>& on_progress_;
};

}  // namespace

Cache prepare_cache(const Case& measured, Device& device) {
  Cache cache = Cache::unused;
  if (measured.traffic != Traffic::none) {
    if (static_cast<double>(measured.row.bytes) <= device.cache_bytes()) {
      cache = Cache::fits;
    } else {
      cache = device.flush_cache(measured.traffic) ? Cache::flushed : Cache::streamed;
    }
  }
  device.synchronize();
  return cache;
}

std::unique_ptr<Workload> measure_alone(const Case& measured, Device& device,
                                        const StoppingRule& rule, Measurement& into,
                                        const UnderLoad& under_load,
                                        const std::function<void()>& on_progress) {
  std::unique_ptr<Workload> work;
  double answer = missing;
  const Outcome outcome = attempt([&] {
    // A broken context shows here, and not inside Kokkos, which would abort over it.
    device.synchronize();
    work = measured.make(device);
    Sampler sampler(measured, *work, device, into, on_progress);
    sampler.first_call();
    const auto load = [&] {
      sampler.warm_up(rule.warm_up_seconds);
      if (measured.has(Interval::device)) {
        sampler.sample_device_clock(rule);
      }
      if (measured.has(Interval::total) || measured.has(Interval::overhead)) {
        sampler.sample_host_clock(rule);
      }
    };
    under_load ? under_load(load) : load();
    answer = work->answer();
    const NvtxRange range("check");
    work->check_thoroughly();
  });
  if (work) {
    into.observations = work->observations();
  }
  if (!outcome.ok()) {
    into.fail(outcome);
    return nullptr;
  }
  const std::string note = work->note();
  into.each(std::not_fn(needs_team), [&](Series& series) {
    series.answer = answer;
    std::string& message = series.outcome.message;
    message += (message.empty() || note.empty() ? "" : "; ") + note;
  });
  into.check_rates(device.peak_bandwidth());
  return work;
}

Outcome measure_in_children(const Case& measured, const Prober& prober, const Gpu& gpu,
                            const StoppingRule& rule, Measurement& into) {
  Outcome outcome = attempt([&] {
    std::vector<double> rounds;
    for (const double start = now(); !rule.satisfied(rounds, now() - start);) {
      rounds.push_back(seconds_of([&] {
        for (const ProbeTask& task : measured.probes) {
          for (const Figure& figure : prober.time(task.name, task.sees_all_gpus ? nullptr : &gpu)) {
            into.add(figure.name, figure.value);
          }
        }
      }));
    }
  });
  if (!outcome.ok()) {
    into.fail(outcome);
  }
  return outcome;
}

}  // namespace gpumuster
