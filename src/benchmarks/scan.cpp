#include "src/benchmarks/scan.hpp"

#include <cmath>
#include <limits>
#include <utility>

#include "kernels/reference.hpp"
#include "src/benchmarks/checks.hpp"
#include "src/cluster/communicator.hpp"

namespace gpumuster {
namespace {

template <class T>
std::unique_ptr<Scan<T>> make_scan(Device& device, const VectorShape& shape) {
  if constexpr (build::has_kokkos) {
    if (is_kokkos(shape.impl)) {
      return kokkos::make_scan<T>(device.kokkos(), shape.length);
    }
  }
  if constexpr (build::has_cuda) {
    return shape.impl == Impl::cub ? cuda::make_cub_scan<T>(device.stream(), shape.length)
                                   : cuda::make_scan<T>(device.stream(), shape.length);
  } else {
    throw Unsupported("this build has no CUDA");
  }
}

/// Ours carry the prefix in a double, and round to `T` only within a tile and on storing it.
template <class T>
double tolerance_for(const VectorShape& shape) {
  return is_baseline(shape.impl) ? rounding_bound<T>(shape.length)
                                 : rounding_bound<double>(shape.length) +
                                       32 * std::numeric_limits<T>::epsilon() *
                                           std::sqrt(static_cast<double>(shape.length));
}

std::vector<Case> scan_cases(const Request& request) {
  std::vector<Case> cases;
  for (const VectorShape& shape :
       vector_shapes(request, {Impl::cuda, Impl::cub, Impl::kokkos}, 2)) {
    Case& added = cases.emplace_back(vector_case(shape, 2));
    added.row.revision = shape.impl == Impl::cub ? 1 : 2;
    added.metrics = distributed_metrics();
    added.metrics.push_back({.name = "apply", .interval = Interval::apply, .role = Role::team});
    added.traffic = Traffic::writes;
    added.make = maker_of<ScanWork>(shape);
  }
  return cases;
}

}  // namespace

template <class T>
ScanWork<T>::ScanWork(Device& device, const VectorShape& shape)
    : device_(device),
      shape_(shape),
      input_(make_vector<T>(device, shape.impl, shape.length)),
      output_(make_vector<T>(device, shape.impl, shape.length)),
      kernel_(make_scan<T>(device, shape)),
      right_(exact::rounded(reference_total<T>(slice(shape.values), std::nullopt, shape.length))),
      tolerance_(tolerance_for<T>(shape)) {
  input_->fill(slice(shape.values));
  // Fresh memory may still hold the right answer from the case before.
  output_->fill(slice(Values::wide));
}

template <class T>
void ScanWork<T>::finish() {
  if (shape_.length > 0) {
    last_ = output_->at(shape_.length - 1);
  } else {
    device_.synchronize();
  }
}

template <class T>
void ScanWork<T>::check() {
  expect_near("the last element of this rank's part", last_, right_, tolerance_);
  if (shape_.impl == Impl::cuda) {
    const std::uint64_t fingerprint = output_->fingerprint();
    first_fingerprint_ = first_fingerprint_.value_or(fingerprint);
    if (fingerprint != *first_fingerprint_) {
      throw WrongResult("the output differs from the first run's");
    }
  }
}

/// Every element is checked twice: within rounding on the timed values, and exactly on whole
/// numbers.
template <class T>
void ScanWork<T>::check_thoroughly() {
  expect_none(input_->count_changed(slice(shape_.values)), "input elements changed in memory");
  expect_none(output_->count_wrong_steps(slice(shape_.values), 0, tolerance_),
              "steps between output elements are wrong");
  input_->fill(slice(Values::counting));
  enqueue();
  finish();
  expect_none(output_->count_wrong_steps(slice(Values::counting), 0, 0),
              "steps between output elements are wrong on whole numbers");
  input_->fill(slice(shape_.values));
}

template <class T>
void ScanWork<T>::join(const Communicator& team) {
  right_before_ = team.sum_before(right_);
  const double of_adding =
      4 * std::numeric_limits<T>::epsilon() * (std::abs(right_before_) + std::abs(right_));
  team_tolerance_ = team.sum_before(tolerance_) + 2 * tolerance_ + of_adding;
  steps_checked_ = false;
}

template <class T>
void ScanWork<T>::combine(const Communicator& team) {
  before_ = team.sum_before(last_);
}

template <class T>
void ScanWork<T>::check_combined() {
  last_ = before_;
  finish();
  expect_near("the global prefix sum at this rank's end", last_, right_before_ + right_,
              team_tolerance_);
  if (!std::exchange(steps_checked_, true)) {
    expect_none(output_->count_wrong_steps(slice(shape_.values), right_before_, team_tolerance_),
                "steps of the global prefix sum are wrong");
  }
}

template class ScanWork<float>;
template class ScanWork<double>;

Benchmark scan_benchmark() {
  return {.name = "scan",
          .summary = "the inclusive prefix sum of a vector spread over the ranks",
          .cases = scan_cases,
          .needs_gpu = false,
          .takes_elements = true};
}

}  // namespace gpumuster
