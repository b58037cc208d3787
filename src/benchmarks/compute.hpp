#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "kernels/cuda/matrix_product.hpp"
#include "src/benchmarks/benchmark.hpp"
#include "src/benchmarks/checks.hpp"

namespace gpumuster {

/// The first product is verified by arithmetic. cuBLAS gives the same bits every time, so each
/// later one is verified by its hash, which leaves the GPU no time to cool.
class ProductWork final : public Workload {
 public:
  ProductWork(Device& device, std::unique_ptr<cuda::MatrixProduct> product)
      : device_(device), product_(std::move(product)) {
    product_->fill(Values::uniform);
  }

  void enqueue() override { product_->enqueue(); }
  void finish() override { device_.synchronize(); }

  void check() override {
    ++products_;
    if (!first_) {
      expect_none(product_->count_wrong_rows(), "rows of the first matrix product are wrong");
      first_ = product_->take_fingerprint();
    } else if (product_->take_fingerprint() != *first_) {
      throw WrongResult(fmt::format(
          "matrix product {} differs from the first, with the same inputs: silent data corruption",
          products_));
    }
  }

  /// A fault that is the same every time and small shows only where nothing is rounded.
  void check_thoroughly() override {
    product_->fill(Values::counting);
    product_->enqueue();
    expect_none(product_->count_wrong_rows(),
                "rows of a matrix product of whole numbers are wrong");
    product_->fill(Values::uniform);
  }

 private:
  Device& device_;
  std::unique_ptr<cuda::MatrixProduct> product_;
  std::optional<std::uint64_t> first_;
  Index products_ = 0;
};

}  // namespace gpumuster
