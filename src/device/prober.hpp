#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "src/device/probe_report.hpp"
#include "src/record/gpu.hpp"

namespace gpumuster {

/// Asks `gpumuster-probe`, a fresh process each time.
class Prober {
 public:
  Prober(std::filesystem::path program, double limit_seconds);

  /// The GPUs that this process would see. No context is made.
  [[nodiscard]] Survey survey() const;

  /// The same for a CUDA_VISIBLE_DEVICES with these entries, of which CUDA would show a process
  /// only some, since they are MIG slices. It holds those that answer, and the first failure.
  [[nodiscard]] Survey survey_slices(const std::vector<std::string>& entries) const;

  /// Runs a kernel on the GPU, and gives its free bytes. Throws a `Fault` if that fails.
  [[nodiscard]] double try_gpu(const Gpu& gpu) const;

  /// The task's figures, and the child's life as timed from here: `process_start`, `exit`, and
  /// `process` for the whole. With a GPU, the child sees that one alone. Throws a `Fault`.
  [[nodiscard]] std::vector<Figure> time(const std::string& task, const Gpu* only) const;

 private:
  [[nodiscard]] ProbeReport ask(const std::string& task, const Gpu* only) const;

  std::filesystem::path program_;
  double limit_seconds_;
};

}  // namespace gpumuster
