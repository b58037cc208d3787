#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "src/benchmarks/benchmark.hpp"
#include "src/device/link_device.hpp"
#include "src/evidence/source.hpp"
#include "src/record/gpu.hpp"

namespace gpumuster {

/// The program's ways to the hardware. Tests build a program of their own, with fakes here.
struct Environment {
  std::vector<Benchmark> benchmarks;
  /// Empty in a build without CUDA.
  std::function<std::unique_ptr<Device>(const Gpu&)> open_gpu;
  std::filesystem::path probe;
  EvidencePaths evidence;
  /// What a rank saw of the GPUs before MPI started.
  std::optional<Survey> survey;
  std::function<std::unique_ptr<LinkDevice>(Device&)> open_links;
  std::string nccl_library = "libnccl.so.2";

  static Environment real();

  /// Throws a `UsageError` if this build or this job cannot use a GPU.
  void check_can_use_gpus() const;

  /// Reads Xids from that file, if one is named. Throws a `UsageError` if it cannot be read.
  void use_kernel_log(const std::optional<std::filesystem::path>& path);

  /// `evidence`, for this host under that name.
  [[nodiscard]] EvidencePaths evidence_on(const std::string& node) const;
};

}  // namespace gpumuster
