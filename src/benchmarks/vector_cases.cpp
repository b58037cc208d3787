#include "src/benchmarks/vector_cases.hpp"

#include <array>

namespace gpumuster {
namespace {

bool can_run(Impl impl, const Request& request) {
  return (is_kokkos(impl) ? build::has_kokkos : build::has_cuda) &&
         (request.device == Where::gpu || where_it_runs(impl) == Where::host);
}

std::vector<Index> suite_lengths(Suite suite) {
  std::vector<Index> lengths{Index{1} << 28};
  for (int power = 10; suite == Suite::full && power <= 30; power += 2) {
    lengths.push_back(Index{1} << power);
  }
  return lengths;
}

}  // namespace

std::string name_of(Impl impl) {
  constexpr std::array names{"cuda", "cuda-exact", "kokkos", "kokkos-exact", "cub", "cublas"};
  return names.at(static_cast<std::size_t>(impl));
}

Impl native_impl(const Request& request) {
  return request.device == Where::gpu ? Impl::cuda : Impl::kokkos;
}

Where where_it_runs(Impl impl) {
  return is_kokkos(impl) && !build::kokkos_on_gpu ? Where::host : Where::gpu;
}

std::vector<VectorShape> vector_shapes(const Request& request, const std::vector<Impl>& impls,
                                       int arrays) {
  std::vector<VectorShape> shapes;
  for (const bool is_double : {false, true}) {
    for (const Impl impl : impls) {
      // In a job for GPUs, a Kokkos for the CPU only shows that its kernels work.
      const bool is_aside = where_it_runs(impl) != request.device;
      const bool is_usual = request.suite != Suite::quick && !is_aside;
      if (!can_run(impl, request) ||
          !request.wants_impl(name_of(impl), is_usual || impl == native_impl(request))) {
        continue;
      }
      VectorShape shape{.impl = impl, .is_double = is_double};
      const auto bytes_each = static_cast<double>(arrays * shape.element_bytes());
      for (const Index length :
           request.lengths(is_aside ? std::vector{Index{1} << 18} : suite_lengths(request.suite),
                           where_it_runs(impl), bytes_each)) {
        shape.length = length;
        shape.first = request.rank * length;
        shapes.push_back(shape);
      }
    }
  }
  return shapes;
}

Case vector_case(const VectorShape& shape, int arrays) {
  const Index bytes = arrays * shape.length * shape.element_bytes();
  return {.row = {.impl = name_of(shape.impl),
                  .dtype = shape.is_double ? "f64" : "f32",
                  .elements = shape.length,
                  .bytes = bytes,
                  .where = where_it_runs(shape.impl),
                  .backend = is_kokkos(shape.impl) ? build::kokkos_backend : "",
                  .resource =
                      where_it_runs(shape.impl) == Where::gpu ? Resource::memory : Resource::host,
                  .revision = is_kokkos(shape.impl) || shape.impl == Impl::cuda_exact ? 2 : 1},
          .memory_bytes = static_cast<double>(bytes)};
}

}  // namespace gpumuster
