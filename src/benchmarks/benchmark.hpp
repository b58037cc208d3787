// What a benchmark is. docs/architecture.md shows how to add one.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "src/benchmarks/gpu_memory.hpp"
#include "src/launch/layout.hpp"
#include "src/timing/case.hpp"

namespace gpumuster {

namespace network {
struct Fabric;
}

enum class Suite : std::uint8_t { quick, standard, full };

/// What the user asked to measure. An empty list leaves the choice to the suite.
struct Selection {
  Suite suite = Suite::standard;
  std::vector<std::string> benchmarks;
  std::vector<std::string> impls;
  std::vector<std::string> dtypes;
  std::vector<Index> elements;
  Where device = Where::gpu;
  double soak_seconds = 0;
  bool gpu_aware_mpi = false;
  std::vector<std::string> adapters;
};

/// The NUMA nodes in which the job has cores.
struct NumaShape {
  /// Of this rank's host.
  int own_nodes = 1;
  /// Of any host, and of any of its nodes.
  int most_nodes = 1;
  int most_cores = 1;
};

/// A selection, and the job that is to run it.
struct Request : Selection {
  Layout layout = Layout::of({""});
  std::vector<ModelMemory> models;
  double host_bytes = std::numeric_limits<double>::infinity();
  NumaShape numa;
  int rank = 0;
  /// If not 0, how long GEMM runs in each type, in place of the suite's time.
  double compute_seconds = 0;
  std::string own_model;
  GpuMemory own_memory;
  /// For a benchmark that `takes_adapters`. Null where there is no job, as in a listing.
  std::shared_ptr<const network::Fabric> fabric;

  template <class T>
  [[nodiscard]] T by_suite(const T& quick, const T& standard, const T& full) const {
    if (suite == Suite::quick) {
      return quick;
    }
    return suite == Suite::standard ? standard : full;
  }

  /// Whether the user named it, or named none and the suite has it.
  [[nodiscard]] bool wants_impl(const std::string& impl, bool in_suite = true) const;
  [[nodiscard]] bool wants_dtype(const std::string& dtype, bool in_suite = true) const;

  /// What every rank may allocate there.
  [[nodiscard]] double memory(Where where) const;

  /// The user's lengths. Or else the suite's, each halved until it fits and, on the host, is quick.
  [[nodiscard]] std::vector<Index> lengths(const std::vector<Index>& of_suite, Where where,
                                           double bytes_each) const;
};

struct Benchmark {
  std::string name;
  std::string summary;
  std::function<std::vector<Case>(const Request&)> cases;
  bool needs_gpu = true;
  bool takes_elements = false;
  bool takes_adapters = false;
  /// Whether `check` runs its quick form.
  bool in_check = false;
  /// The smallest suite that runs it unasked.
  Suite from_suite = Suite::quick;
};

/// Every benchmark of this build, in the order in which they run.
std::vector<Benchmark> catalog();

}  // namespace gpumuster
