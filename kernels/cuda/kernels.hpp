// The CUDA kernels and the vendor baselines, for float and double, on the current GPU.
// Including this needs no CUDA headers.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include "kernels/operations.hpp"

struct CUstream_st;

namespace gpumuster::cuda {

using StreamHandle = CUstream_st*;

template <class T>
std::unique_ptr<Vector<T>> make_vector(StreamHandle stream, Index length);

/// One launch, double accumulators, and the same order of additions on every run.
template <class T>
std::unique_ptr<Reduction<T>> make_reduction(StreamHandle stream, Terms terms);

template <class T>
std::unique_ptr<Reduction<T>> make_exact_reduction(StreamHandle stream, Terms terms);

/// What the scan may use. Each defaults to what the GPU offers.
struct ScanResources {
  std::optional<int> blocks;
  std::optional<std::size_t> shared_bytes;
};

/// One launch, and the same bits on every run and with any number of blocks.
template <class T>
std::unique_ptr<Scan<T>> make_scan(StreamHandle stream, Index length, ScanResources resources = {});

template <class T>
std::unique_ptr<Reduction<T>> make_cub_sum(StreamHandle stream, Index longest);

template <class T>
std::unique_ptr<Scan<T>> make_cub_scan(StreamHandle stream, Index length);

template <class T>
std::unique_ptr<Reduction<T>> make_cublas_dot(StreamHandle stream);

std::string cub_version();
std::string cublas_version();

}  // namespace gpumuster::cuda
