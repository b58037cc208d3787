#include "src/benchmarks/reduction.hpp"

#include <cmath>
#include <limits>
#include <utility>

#include "kernels/reference.hpp"
#include "src/benchmarks/checks.hpp"
#include "src/benchmarks/nccl_reduction.hpp"
#include "src/cluster/exact_sum.hpp"

namespace gpumuster {

template <class T>
std::unique_ptr<Reduction<T>> make_reduction(Device& device, Impl impl, Terms terms,
                                             [[maybe_unused]] Index longest) {
  if constexpr (build::has_kokkos) {
    if (is_kokkos(impl)) {
      return is_exact(impl) ? kokkos::make_exact_reduction<T>(device.kokkos(), terms)
                            : kokkos::make_reduction<T>(device.kokkos(), terms);
    }
  }
  if constexpr (build::has_cuda) {
    if (is_baseline(impl)) {
      return impl == Impl::cub ? cuda::make_cub_sum<T>(device.stream(), longest)
                               : cuda::make_cublas_dot<T>(device.stream());
    }
    return is_exact(impl) ? cuda::make_exact_reduction<T>(device.stream(), terms)
                          : cuda::make_reduction<T>(device.stream(), terms);
  } else {
    throw Unsupported("this build has no CUDA");
  }
}

template <class T>
ReductionWork<T>::ReductionWork(Device& device, const VectorShape& shape, Terms terms,
                                std::unique_ptr<Reduction<T>> kernel)
    : shape_(shape),
      x_(make_vector<T>(device, shape.impl, shape.length)),
      y_(terms == Terms::products ? make_vector<T>(device, shape.impl, shape.length) : nullptr),
      kernel_(kernel ? std::move(kernel)
                     : make_reduction<T>(device, shape.impl, terms, shape.length)),
      right_(fill(shape.values)),
      tolerance_(is_baseline(shape.impl) ? rounding_bound<T>(shape.length)
                                         : rounding_bound<double>(shape.length)) {}

template <class T>
Slice ReductionWork<T>::slice(Values values, std::uint32_t array) const {
  return {{values, array}, shape_.first};
}

template <class T>
exact::Accumulator ReductionWork<T>::fill(Values values) {
  x_->fill(slice(values, 0));
  if (y_) {
    y_->fill(slice(values, 1));
  }
  return reference_total<T>(
      slice(values, 0), y_ ? std::optional(slice(values, 1).input) : std::nullopt, shape_.length);
}

template <class T>
void ReductionWork<T>::enqueue() {
  kernel_->enqueue(x_->data(), y_ ? y_->data() : nullptr, shape_.length);
}

template <class T>
void ReductionWork<T>::finish() {
  total_ = kernel_->wait();
}

template <class T>
void ReductionWork<T>::expect(const char* what, const exact::Accumulator& right,
                              double tolerance) const {
  const auto* accumulator = std::get_if<exact::Accumulator>(&total_);
  if (accumulator == nullptr) {
    expect_near(what, answer(), exact::rounded(right), tolerance);
  } else if (!exact::same_value(*accumulator, right)) {
    expect_near(what, answer(), exact::rounded(right), 0);
    throw WrongResult(std::string(what) + " is wrong below a double's last digit");
  }
}

template <class T>
void ReductionWork<T>::check() {
  expect("this rank's part", right_, tolerance_);
  if (shape_.impl == Impl::cuda) {
    first_answer_ = first_answer_.value_or(answer());
    expect_near("the repeated result", answer(), *first_answer_, 0);
  }
}

/// A tolerance for rounding lets a small dropped element through. So the inputs are read back
/// bit by bit, and the kernel runs once more on values that leave nothing to round.
template <class T>
void ReductionWork<T>::check_thoroughly() {
  expect_none(x_->count_changed(slice(shape_.values, 0)) +
                  (y_ ? y_->count_changed(slice(shape_.values, 1)) : 0),
              "input elements changed in memory");
  if (is_exact(shape_.impl)) {
    return;
  }
  const exact::Accumulator right = fill(Values::counting);
  enqueue();
  finish();
  expect("the result on whole numbers", right, 0);
  fill(shape_.values);
}

template <class T>
void ReductionWork<T>::join(const Communicator& team) {
  team_right_ = sum_exactly(team, right_);
  const double of_adding =
      team.size() * std::numeric_limits<double>::epsilon() * std::abs(exact::rounded(right_));
  team_tolerance_ = team.sum(tolerance_ + of_adding);
}

template <class T>
void ReductionWork<T>::combine(const Communicator& team) {
  if (const auto* accumulator = std::get_if<exact::Accumulator>(&total_)) {
    total_ = sum_exactly(team, *accumulator);
  } else {
    total_ = team.sum(std::get<double>(total_));
  }
}

template <class T>
void ReductionWork<T>::check_combined() {
  expect("the global result, from parts that were all right,", team_right_, team_tolerance_);
}

template class ReductionWork<float>;
template class ReductionWork<double>;
template std::unique_ptr<Reduction<double>> make_reduction(Device&, Impl, Terms, Index);
template std::unique_ptr<Reduction<float>> make_reduction(Device&, Impl, Terms, Index);

namespace {

/// The other shapes have kept their speed, so their times still compare with earlier releases'.
bool was_tuned_again(const VectorShape& shape) {
  const Index longest = Index{1} << (is_exact(shape.impl) ? 22 : 12);
  return !is_baseline(shape.impl) &&
         (shape.impl == Impl::kokkos || shape.values == Values::wide || shape.length <= longest);
}

/// At the standard suite's length, since the kernels' sweeps are measured without NCCL.
void add_nccl_cases(Request request, Terms terms, int arrays, std::vector<Case>& cases) {
  std::vector<Impl> kernels{Impl::cuda, Impl::cuda_exact};
  std::erase_if(kernels, [&](Impl kernel) { return !wants_on_nccl(request, kernel); });
  request.suite = Suite::standard;
  request.impls.clear();
  for (const VectorShape& shape : vector_shapes(request, kernels, arrays)) {
    Case& added = cases.emplace_back(vector_case(shape, arrays));
    added.metrics = {{.name = "global",
                      .interval = Interval::whole,
                      .role = Role::team,
                      .has_rate = true,
                      .headline = true},
                     {.name = "allreduce", .interval = Interval::combine, .role = Role::team}};
    added.row.adds_in_f64 = 1;
    added.traffic = Traffic::reads;
    move_to_nccl(added, request, shape, terms);
  }
}

}  // namespace

std::vector<Case> reduction_cases(const Request& request, Terms terms, Impl baseline) {
  const int arrays = terms == Terms::products ? 2 : 1;
  std::vector<VectorShape> shapes = vector_shapes(
      request, {Impl::cuda, baseline, Impl::cuda_exact, Impl::kokkos, Impl::kokkos_exact}, arrays);
  if (request.suite == Suite::full) {
    // The exact kernels' worst case, at the standard suite's length.
    Request one_length = request;
    one_length.suite = Suite::standard;
    for (VectorShape shape :
         vector_shapes(one_length, {Impl::cuda_exact, Impl::kokkos_exact}, arrays)) {
      shape.values = Values::wide;
      shapes.push_back(shape);
    }
  }
  std::vector<Case> cases;
  for (const VectorShape& shape : shapes) {
    Case& added = cases.emplace_back(vector_case(shape, arrays));
    added.row.variant = shape.values == Values::wide ? "wide" : "";
    added.row.revision += was_tuned_again(shape) ? 1 : 0;
    // A shorter one is partly launch latency.
    constexpr Index streaming_bytes = Index{1} << 28;
    added.row.rated =
        (shape.impl == Impl::cuda || is_baseline(shape.impl)) && added.row.bytes >= streaming_bytes
            ? 1
            : 0;
    added.row.adds_in_f64 = is_baseline(shape.impl) ? 0 : 1;
    added.metrics = distributed_metrics();
    added.traffic = Traffic::reads;
    added.make = maker_of<ReductionWork>(shape, terms);
  }
  add_nccl_cases(request, terms, arrays, cases);
  return cases;
}

}  // namespace gpumuster
