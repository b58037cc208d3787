// A host's NUMA nodes, and threads and memory that stay on one.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "kernels/operations.hpp"

namespace gpumuster {

/// For each NUMA node that has memory and cores of the job's, how many such cores.
std::vector<int> cores_of_numa_nodes();

/// A thread on each of the job's cores in one NUMA node, and memory of that node.
class NumaTeam : public Interface {
 public:
  /// The kernel's number for the node.
  [[nodiscard]] virtual int number() const = 0;
  [[nodiscard]] virtual int threads() const = 0;
  /// No page of it has been touched at first.
  [[nodiscard]] virtual std::span<std::uint64_t> words() const = 0;
  /// Runs `work` on every thread, and waits for all. It must not throw.
  virtual void run(const std::function<void()>& work) = 0;
};

/// `index` counts the nodes of `cores_of_numa_nodes`. Throws `Unsupported` if threads cannot be
/// bound.
std::unique_ptr<NumaTeam> make_numa_team(int index, std::size_t words);

}  // namespace gpumuster
