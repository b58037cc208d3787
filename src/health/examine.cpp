#include "src/health/examine.hpp"

#include <cmath>

#include "src/benchmarks/plan.hpp"
#include "src/device/diagnosis.hpp"
#include "src/device/monitor.hpp"
#include "src/device/sensors.hpp"
#include "src/job/seat.hpp"
#include "src/results/record.hpp"
#include "src/timing/harness.hpp"

namespace gpumuster {
namespace {

std::unique_ptr<Device> open_unless_busy(const Gpu& gpu, const Sensors& sensors,
                                         const Environment& environment) {
  if (sensors.process_count() > 0) {
    throw Unsupported("busy: another process has a context on it");
  }
  std::unique_ptr<Device> device;
  const Outcome opened = attempt([&] { device = environment.open_gpu(gpu); });
  // In a container NVML may list no processes, but their memory and their exclusive hold still
  // show.
  const bool is_held = opened.cuda_error == cuda_error::out_of_memory ||
                       (opened.cuda_error == cuda_error::devices_unavailable &&
                        gpu.compute_mode == "exclusive-process");
  constexpr double own_context_bytes = 1 << 30;
  if (is_held || (device && device->free_bytes() < 0.95 * gpu.memory_bytes - own_context_bytes)) {
    throw Unsupported("busy: another process holds it or its memory");
  }
  if (!opened.ok()) {
    throw Fault(opened);
  }
  return device;
}

/// The case's headline time. Throws a `Fault` for a finding.
double measure(const Case& measured, Device& device, const Sensors& sensors,
               Examination& examined) {
  Measurement measurement(measured);
  measure_alone(measured, device, stopping_rule(measured, Suite::quick, 1), measurement,
                [&](const std::function<void()>& load) {
                  std::optional<Monitor> monitor;
                  if (sensors.available()) {
                    monitor.emplace(examined.evidence, [&] { return sensors.read(1); });
                  }
                  load();
                });
  const ResultRow row = measurement.rows({}).results.at(0);
  if (is_finding(row.status)) {
    throw Fault({row.status, fmt::format("{}: {}", title_of(measured.row), row.message)});
  }
  return row.median;
}

}  // namespace

Examination examine(const Gpu& gpu, const Environment& environment) {
  Examination examined;
  enter_gpu(gpu, examined.gpu);
  const Sensors sensors(environment.nvml_library, gpu.uuid);
  sensors.describe(examined.gpu);
  examined.outcome = attempt([&] {
    const std::unique_ptr<Device> device = open_unless_busy(gpu, sensors, environment);
    Request request{{.suite = Suite::quick,
                     .benchmarks = {"sum", "memory", "transfer", "compute"},
                     .dtypes = {"f32", "bf16"}}};
    request.models = {{"", usable_share(device->free_bytes(), 1)}};
    for (const Case& planned : make_plan(environment.benchmarks, request)) {
      const auto rate = [&] {
        return static_cast<double>(planned.row.bytes) /
               measure(planned, *device, sensors, examined);
      };
      const double first = rate();
      // The best of these, since slow double precision holds the sum back on some healthy models.
      if (planned.row.benchmark == "sum" || planned.row.benchmark == "memory") {
        examined.bandwidth = std::fmax(examined.bandwidth, first);
        if (examined.bandwidth < least_share_of_peak * gpu.peak_bandwidth) {
          examined.bandwidth = std::fmax(examined.bandwidth, rate());
        }
      }
    }
  });
  examined.uncorrected_ecc = sensors.uncorrected_ecc_errors();
  return examined;
}

}  // namespace gpumuster
