#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "src/benchmarks/product_work.hpp"

namespace gpumuster {
namespace {

struct ProductKind {
  const char* dtype;
  ProductShape shape;
  /// The others run for half as long, and only by name in the quick suite or in a soak's cycles.
  bool is_main;
};

/// Deep products last 3 to 11 ms on an H100, so the check between two is a small share.
constexpr std::array<ProductKind, 7> product_kinds{
    {{"f64", {cuda::Precision::f64, 4096, 8, 8}, true},
     {"f32", {cuda::Precision::f32, 4096, 4, 4}, true},
     {"bf16", {cuda::Precision::bf16, 8192, 2, 4}, true},
     {"tf32", {cuda::Precision::tf32, 8192, 4, 4}, false},
     {"f16", {cuda::Precision::f16, 8192, 2, 4}, false},
     {"fp8", {cuda::Precision::fp8, 8192, 1, 4}, false},
     {"int8", {cuda::Precision::int8, 8192, 1, 4}, false}}};

Case compute_case(const Request& request, const ProductKind& kind, double seconds) {
  const ProductShape shape = kind.shape.fitted(request);
  // New inputs leave the GPU nearly idle for a moment, which a short run would show.
  const auto make = [shape](bool is_long) {
    return [=](Device& device) {
      return std::make_unique<ProductWork>(device.stream(), shape.make(device.stream()),
                                           is_long ? 500 : 0);
    };
  };
  // At its power cap a GPU's speed swings about once a second, so a stretch holds two swings.
  const Soaking soaking{.weight = 50, .least_seconds = 2.4, .make = make(true)};
  return {
      .row = {.impl = "cublas",
              .dtype = kind.dtype,
              // A GPU slows as it meets its power cap and warms, so another length is another case.
              .variant = fmt::format("for {:g} s", seconds),
              .elements = Index{shape.side} * shape.side,
              .operations = shape.operations(),
              .operation = shape.precision == cuda::Precision::int8 ? "op" : "flop",
              .resource = Resource::compute,
              // A smaller product leaves multiprocessors idle.
              .rated = shape.side >= 4096 ? 1 : 0,
              .sustained = 1,
              .same_bits = 1},
      .metrics = {kernel_metrics().front()},
      .make = make(seconds >= 10),
      .stopping = StoppingRule::lasting(seconds),
      .soak =
          request.wants_dtype(kind.dtype, kind.is_main) ? std::optional(soaking) : std::nullopt};
}

std::vector<Case> compute_cases(const Request& request) {
  std::vector<ProductKind> kinds;
  std::ranges::copy_if(product_kinds, std::back_inserter(kinds), [&](const ProductKind& kind) {
    return request.wants_dtype(kind.dtype, kind.is_main || request.suite != Suite::quick);
  });
  std::vector<Case> cases;
  for (const ProductKind& kind : kinds) {
    const double of_suite =
        kind.is_main ? request.by_suite(0.4, 5.0, 20.0) : request.by_suite(0.4, 2.5, 10.0);
    cases.push_back(compute_case(request, kind,
                                 request.compute_seconds > 0 ? request.compute_seconds : of_suite));
  }
  return cases;
}

}  // namespace

Benchmark compute_benchmark() {
  return {.name = "compute",
          .summary = "sustained GEMM, every one verified, as a time series",
          .cases = compute_cases,
          .in_check = true};
}

}  // namespace gpumuster
