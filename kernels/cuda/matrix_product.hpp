#pragma once

#include <cstdint>
#include <memory>

#include "kernels/cuda/kernels.hpp"

namespace gpumuster::cuda {

/// bf16 is multiplied on tensor cores, and added up and stored as f32. f32 never uses TF32.
enum class Precision : std::uint8_t { f64, f32, bf16 };

/// C = A B by cuBLAS, where C is `side` × `side` and A has `depth` columns.
class MatrixProduct : public Interface {
 public:
  virtual void fill(Values values) = 0;
  virtual void enqueue() = 0;
  /// Freivalds's test: holds C v against A (B v), by kernels of our own, in doubles. On
  /// `Values::counting` it is exact.
  [[nodiscard]] virtual Index count_wrong_rows() = 0;
  /// A hash of C. It also zeroes C, so that the next product cannot pass on this one's result.
  virtual std::uint64_t take_fingerprint() = 0;
  /// C, in device memory.
  [[nodiscard]] virtual void* result() const = 0;
};

std::unique_ptr<MatrixProduct> make_matrix_product(StreamHandle stream, Precision precision,
                                                   int side, int depth);

}  // namespace gpumuster::cuda
