#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <vector>

#include "kernels/cuda/kernels.hpp"
#include "kernels/unit_work.hpp"

namespace gpumuster::cuda {

/// A block of an instruction task moves 16 bytes for each thread at once.
constexpr int slab_words = 4 * units::threads;
/// On an H100, all blocks' slabs fill two thirds of L2.
constexpr int slabs_of_block = 16;
/// The bulk copies see the slabs as rows of 128 bytes.
constexpr int row_words = 32;

/// What the instruction tasks have in global memory.
struct TaskMemory {
  const std::uint32_t* operands = nullptr;
  /// A `cudaTextureObject_t` of the operands, with four words in an element.
  std::uint64_t texture = 0;
  std::uint32_t* slabs = nullptr;
};

/// A kernel takes the task, the words of shared memory and the reports. After those it may take the
/// `TaskMemory`, and then a tensor map of the slabs.
struct UnitKernel {
  units::Unit unit;
  const void* function;
  /// The compute capabilities that it is for, as 90 for 9.0.
  int oldest = 0;
  int newest = std::numeric_limits<int>::max();
};

/// Each file's part of `unit_kernels`.
std::vector<UnitKernel> dense_kernels();
std::vector<UnitKernel> arithmetic_kernels();
std::vector<UnitKernel> warp_kernels();
std::vector<UnitKernel> memory_path_kernels();
std::vector<UnitKernel> tensor_kernels();
std::vector<UnitKernel> warpgroup_kernels();
std::vector<UnitKernel> bulk_kernels();

std::vector<UnitKernel> unit_kernels();

std::unique_ptr<units::Runner> make_unit_runner(
    StreamHandle stream, const std::vector<UnitKernel>& kernels = unit_kernels());

}  // namespace gpumuster::cuda
