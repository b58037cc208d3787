#pragma once

#include "kernels/cuda/kernels.hpp"

namespace gpumuster::fakes {

/// With more threads than a block can have.
void enqueue_oversized(cuda::StreamHandle stream);

}  // namespace gpumuster::fakes
