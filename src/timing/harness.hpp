// The one place where a case is timed on a rank by itself.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "src/device/prober.hpp"
#include "src/timing/measurement.hpp"

namespace gpumuster {

/// After so many gates in a row have given way, a case is timed without one.
constexpr int most_failed_gates = 3;

/// Wraps the stretch in which the device is under the case's load, for whoever wants to watch it.
using UnderLoad = std::function<void(const std::function<void()>& load)>;

/// Sets the case up, keeps its first call, warms it, samples it, and checks results and rates.
/// Returns the workload if its results were right. Nothing that the workload throws gets out.
/// `on_progress` is called after every sample.
std::unique_ptr<Workload> measure_alone(
    const Case& measured, Device& device, const StoppingRule& rule, Measurement& into,
    const UnderLoad& under_load = nullptr, const std::function<void()>& on_progress = [] {});

/// Empties the cache before a sample if the case's data would not fit in it, and waits for that.
Cache prepare_cache(const Case& measured, Device& device);

/// Runs the case's probes, in fresh processes for every sample.
Outcome measure_in_children(const Case& measured, const Prober& prober, const Gpu& gpu,
                            const StoppingRule& rule, Measurement& into);

}  // namespace gpumuster
