#pragma once

#include "src/health/judgement.hpp"
#include "src/job/environment.hpp"

namespace gpumuster {

/// Runs a part of the quick suite on the GPU, in this process, unless another job has it.
Examination examine(const Gpu& gpu, const Environment& environment);

}  // namespace gpumuster
