// What the benchmarks on a distributed vector share: implementations, types and lengths.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "build.hpp"
#include "src/benchmarks/benchmark.hpp"

namespace gpumuster {

enum class Impl : std::uint8_t { cuda, cuda_exact, kokkos, kokkos_exact, cub, cublas };

std::string name_of(Impl impl);

constexpr bool is_kokkos(Impl impl) { return impl == Impl::kokkos || impl == Impl::kokkos_exact; }
constexpr bool is_exact(Impl impl) {
  return impl == Impl::cuda_exact || impl == Impl::kokkos_exact;
}
/// These add in the element's own precision, and need not give the same bits twice.
constexpr bool is_baseline(Impl impl) { return impl == Impl::cub || impl == Impl::cublas; }

/// The plain implementation that runs on the request's device.
Impl native_impl(const Request& request);

Where where_it_runs(Impl impl);

template <class T>
std::unique_ptr<Vector<T>> make_vector(Device& device, [[maybe_unused]] Impl impl, Index length) {
  if constexpr (build::has_kokkos) {
    if (is_kokkos(impl)) {
      return kokkos::make_vector<T>(device.kokkos(), length);
    }
  }
  if constexpr (build::has_cuda) {
    return cuda::make_vector<T>(device.stream(), length);
  } else {
    throw Unsupported("this build has no CUDA");
  }
}

struct VectorShape {
  Impl impl = Impl::cuda;
  bool is_double = false;
  Index length = 0;
  /// The global index of the rank's first element.
  Index first = 0;
  Values values = Values::uniform;

  [[nodiscard]] Index element_bytes() const { return is_double ? 8 : 4; }
};

/// Every shape that the request asks for, of those implementations that can run.
std::vector<VectorShape> vector_shapes(const Request& request, const std::vector<Impl>& impls,
                                       int arrays);

/// A case that touches each of `arrays` arrays of that shape once. It has no metrics yet.
Case vector_case(const VectorShape& shape, int arrays);

/// `Work<float>` or `Work<double>`, made from the device, the shape and the `extra` arguments.
template <template <class> class Work, class... Extra>
auto maker_of(const VectorShape& shape, Extra... extra) {
  return [=](Device& device) -> std::unique_ptr<Workload> {
    if (shape.is_double) {
      return std::make_unique<Work<double>>(device, shape, extra...);
    }
    return std::make_unique<Work<float>>(device, shape, extra...);
  };
}

}  // namespace gpumuster
