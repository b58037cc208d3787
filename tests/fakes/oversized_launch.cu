#include "kernels/cuda/error.hpp"
#include "tests/fakes/oversized_launch.hpp"

namespace gpumuster::fakes {
namespace {

__global__ void nothing() {}

}  // namespace

void enqueue_oversized(cuda::StreamHandle stream) {
  nothing<<<1, 4096, 0, stream>>>();
  cuda::check_launch("oversized");
}

}  // namespace gpumuster::fakes
