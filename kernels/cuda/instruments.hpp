// Kernels that serve the measurement rather than being measured.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/cuda/kernels.hpp"

namespace gpumuster::cuda {

/// In host memory that the GPU can reach.
struct GateFlags {
  int open;
  int timed_out;
};

/// Holds the stream until the host sets `open`, or else for the time limit.
void enqueue_gate(StreamHandle stream, volatile GateFlags* flags, std::int64_t limit_nanoseconds);

/// Reads zeroed memory, which leaves the cache full of clean lines.
void enqueue_read_through(StreamHandle stream, void* zeros, std::size_t bytes);

/// Keeps one thread busy for that long.
void enqueue_spin(StreamHandle stream, std::int64_t nanoseconds);

void enqueue_empty(StreamHandle stream);

/// Adds one to a counter in device memory.
void enqueue_count(StreamHandle stream, unsigned* counter);

/// Makes the driver load these kernels' module, which it otherwise does at the first launch.
void load_instruments();

}  // namespace gpumuster::cuda
