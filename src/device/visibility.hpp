// Which GPUs a process may see, and who else has them open.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "src/base/variables.hpp"
#include "src/record/gpu.hpp"

namespace gpumuster {

/// What stands for that GPU in CUDA_VISIBLE_DEVICES.
std::string visible_entry(const Gpu& gpu, const std::optional<std::string>& visible_devices =
                                              variable("CUDA_VISIBLE_DEVICES"));

/// The entry for a child's environment that hides every GPU but this one.
std::string only_visible(const Gpu& gpu, const std::optional<std::string>& visible_devices =
                                             variable("CUDA_VISIBLE_DEVICES"));

/// The name of a process that has started CUDA, or else empty. While there is one, the driver
/// starts ten times faster. Only root sees other users' processes.
std::string process_using_cuda(const std::filesystem::path& processes = "/proc");

/// Throws a `UsageError` if CUDA_VISIBLE_DEVICES shows that the job asked for no GPU.
void check_job_has_gpus();

}  // namespace gpumuster
