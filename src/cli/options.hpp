#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "src/benchmarks/benchmark.hpp"
#include "src/launch/binding.hpp"

namespace gpumuster {

struct BindOptions {
  BindingRules rules;
  Where device = Where::gpu;
  double deadline = 120;
};

struct OutputOptions {
  std::optional<std::filesystem::path> path;
  bool force = false;
};

struct RunOptions {
  Selection selection;
  BindOptions bind;
  OutputOptions output;
  std::optional<std::filesystem::path> kernel_log;
  std::optional<std::filesystem::path> topology;
  /// Empty for no site file.
  std::string site;
  /// How arguments were read that may have been meant otherwise.
  std::vector<std::string> notes;
};

/// `run --list-gpus`, by which gpumuster-job learns what to start ranks for.
struct GpuListOptions {
  BindOptions bind;
};

struct ListOptions {};

struct ReduceOptions {
  std::filesystem::path file;
  std::vector<std::string> datasets;
  bool count_unwritten = false;
  BindOptions bind;
};

enum class CheckFormat : std::uint8_t { text, json, prometheus };

struct CheckOptions {
  int expect_gpus = 0;
  /// For the whole check; 0 for one that follows the work.
  double deadline = 0;
  CheckFormat format = CheckFormat::text;
  std::optional<std::filesystem::path> output;
  std::optional<std::filesystem::path> save;
  std::optional<std::filesystem::path> kernel_log;
  /// Empty for no site file.
  std::string site;
  /// Set in the child that checks one GPU: its description, packed.
  std::vector<int> child_for;
  /// The same for the child that copies between the GPUs.
  std::vector<int> child_between;
};

struct AuditOptions {
  std::vector<std::string> only;
  OutputOptions output;
};

/// Help or the version.
struct Printout {
  std::string text;
};

using Command = std::variant<Printout, RunOptions, GpuListOptions, ListOptions, BindOptions,
                             ReduceOptions, CheckOptions, AuditOptions>;

}  // namespace gpumuster
