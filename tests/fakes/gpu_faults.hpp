// Benchmarks that misbehave on a real GPU, on rank 1 alone.
#pragma once

#include "src/benchmarks/benchmark.hpp"

namespace gpumuster::fakes {

/// Its kernel runs for six seconds.
Benchmark overstay_benchmark();

/// CUDA rejects its launch.
Benchmark rejected_benchmark();

/// `sm`, with one bit flipped in the f64 units of SM 17.
Benchmark upset_benchmark();

/// The same, but a node's fault "hang" at "compute" holds the GPU in the soak's first case of it.
Benchmark with_hang_on_request(Benchmark benchmark);

}  // namespace gpumuster::fakes
