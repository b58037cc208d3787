#include "src/benchmarks/picture.hpp"

namespace gpumuster {
namespace {

Case tracer_case(const char* variant, cuda::SphereMemory memory) {
  constexpr int side = 2048;
  return picture_case(variant, side, [memory](cuda::StreamHandle stream) {
    return cuda::make_ray_tracer(stream, side, memory);
  });
}

std::vector<Case> constant_cases(const Request& /*request*/) {
  return {tracer_case("from constant", cuda::SphereMemory::constant),
          tracer_case("from global", cuda::SphereMemory::global)};
}

}  // namespace

Benchmark constant_benchmark() {
  return {.name = "constant",
          .summary = "a sphere ray tracer, with its scene in constant and in global memory",
          .cases = constant_cases,
          .from_suite = Suite::standard};
}

}  // namespace gpumuster
