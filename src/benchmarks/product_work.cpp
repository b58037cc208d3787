#include "src/benchmarks/product_work.hpp"

#include <utility>

#include "kernels/cuda/handles.hpp"
#include "src/benchmarks/checks.hpp"

namespace gpumuster {

ProductShape ProductShape::fitted(const Request& request) const {
  ProductShape shape = *this;
  while (shape.side > 64 &&
         1.0 * shape.side * (2.0 * shape.depth() * input_bytes + shape.side * output_bytes) >
             request.memory(Where::gpu)) {
    shape.side /= 2;
  }
  return shape;
}

std::unique_ptr<cuda::MatrixProduct> ProductShape::make(cuda::StreamHandle stream) const {
  return cuda::make_matrix_product(stream, precision, side, depth());
}

ProductWork::ProductWork(cuda::StreamHandle stream, std::unique_ptr<cuda::MatrixProduct> product,
                         Index products_per_input)
    : stream_(stream), product_(std::move(product)), products_per_input_(products_per_input) {
  product_->fill(input_);
}

void ProductWork::enqueue() {
  // The last one is hashed by `check`, so that a single product's time holds nothing else.
  if (unchecked_++ > 0) {
    product_->enqueue_fingerprint();
  }
  product_->enqueue();
}

void ProductWork::finish() { cuda::synchronize(stream_); }

void ProductWork::check() {
  const Index count = std::exchange(unchecked_, 0);
  products_ += count;
  products_of_input_ += count;
  if (!first_) {
    expect_none(product_->count_wrong_rows(), "rows of a GEMM are wrong");
  }
  product_->enqueue_fingerprint();
  const std::uint64_t total = product_->take_fingerprints();
  if (!first_) {
    first_ = total;
    answer_ = input_.seed == 0 ? static_cast<double>(total >> 12U) : answer_;
  } else if (total != static_cast<std::uint64_t>(count) * *first_) {
    throw WrongResult(fmt::format(
        "GEMM {}{} differs from the first with the same inputs: silent data corruption", products_,
        count > 1 ? fmt::format(", or one of the {} before it,", count - 1) : ""));
  }
  // A marginal circuit fails only on some bit patterns.
  if (products_per_input_ > 0 && products_of_input_ >= products_per_input_) {
    ++input_.seed;
    product_->fill(input_);
    first_.reset();
    products_of_input_ = 0;
  }
}

/// A fault that is the same every time and small shows only where nothing is rounded.
void ProductWork::check_thoroughly() {
  product_->fill({Values::counting});
  product_->enqueue();
  expect_none(product_->count_wrong_rows(), "rows of a GEMM of whole numbers are wrong");
  product_->fill(input_);
}

std::unique_ptr<ProductWork> make_product_load(cuda::StreamHandle stream,
                                               const ProductShape& shape) {
  auto load = std::make_unique<ProductWork>(stream, shape.make(stream));
  load->enqueue();
  load->check();
  return load;
}

}  // namespace gpumuster
