// Patterns that depend on the address, so that both a stuck bit and a wrong address line show.
#pragma once

#include <cstdint>

#include "kernels/cuda/kernels.hpp"

namespace gpumuster::cuda {

/// In device memory, zeroed before a read-back.
struct Mismatches {
  unsigned long long count;
  /// Of the first one found.
  std::uint64_t byte_offset;
  std::uint64_t written;
  std::uint64_t read;
};

/// `words` is 16-byte aligned, and `count` is even. Each odd pattern is the one before it
/// inverted, so that two in a row set every bit both ways.
void enqueue_write_pattern(StreamHandle stream, std::uint64_t* words, Index count,
                           unsigned pattern);
void enqueue_read_back(StreamHandle stream, const std::uint64_t* words, Index count,
                       unsigned pattern, Mismatches* found);

}  // namespace gpumuster::cuda
