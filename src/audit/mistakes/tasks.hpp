// This folder is wrong on purpose. It is built into a program of its own, which only
// `gpumuster audit` starts, a fresh process for each task.
#pragma once

#include <functional>
#include <vector>

#include "kernels/cuda/handles.hpp"
#include "src/audit/shown.hpp"
#include "src/base/clock.hpp"

namespace gpumuster::mistakes {

using Figures = std::vector<Shown>;
using Work = std::function<void()>;

Figures unsynced_timer();
Figures above_peak();
Figures async_calls();
Figures stream_order();
Figures cold_start();
Figures warm_start();
Figures late_start();
Figures hidden_start();
Figures reset_in_loop();
Figures first_run_ptx();
Figures first_run_native();
Figures racy_reduction();
Figures divergent_constant();
Figures textbook_dot();

inline void wait_for_gpu() { cuda::check(cudaDeviceSynchronize(), "cudaDeviceSynchronize"); }

/// Some samples of `measure`, after one that warms up, each from an idle GPU.
inline std::vector<double> sampled(const std::function<double()>& measure, int count = 15) {
  std::vector<double> samples;
  for (int sample = 0; sample <= count; ++sample) {
    wait_for_gpu();
    samples.push_back(measure());
  }
  wait_for_gpu();
  samples.erase(samples.begin());
  return samples;
}

inline std::vector<double> until_return(const Work& work) {
  return sampled([&] { return seconds_of(work); });
}

inline std::vector<double> until_done(const Work& work) {
  return until_return([&] {
    work();
    wait_for_gpu();
  });
}

/// For work in the default stream.
inline double between_events(const Work& work) {
  const cuda::Event start = cuda::make_event();
  const cuda::Event stop = cuda::make_event();
  cuda::check(cudaEventRecord(start.get()), "cudaEventRecord");
  work();
  cuda::check(cudaEventRecord(stop.get()), "cudaEventRecord");
  wait_for_gpu();
  float milliseconds = 0;
  cuda::check(cudaEventElapsedTime(&milliseconds, start.get(), stop.get()), "cudaEventElapsedTime");
  return milliseconds * 1e-3;
}

inline std::vector<double> by_events(const Work& work) {
  return sampled([&] { return between_events(work); });
}

}  // namespace gpumuster::mistakes
