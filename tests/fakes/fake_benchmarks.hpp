#pragma once

#include <vector>

#include "src/benchmarks/benchmark.hpp"

namespace gpumuster::fakes {

/// sum, dot, memory, compute and transfer for a `FakeDevice`, at an H100's share of its limits.
/// A GPU's fault at one of them is: wrong, error, hang, freeze, crash, abort or segfault, each also
/// with -in-team; slow, slow-once or too-fast; or a factor for slow, or in a soak for fade.
std::vector<Benchmark> fake_benchmarks();

}  // namespace gpumuster::fakes
