#pragma once

#include <cstddef>
#include <functional>
#include <memory>

#include "kernels/cuda/kernels.hpp"

namespace gpumuster {

/// Passes device memory through the host in pieces. While the host works on one, the next comes
/// down and the last goes up.
class Staging : public Interface {
 public:
  using Step = std::function<void(void* piece, std::size_t bytes)>;

  /// `change` is called for every piece even if the GPU fails. The error is thrown after that.
  virtual void pass(const void* from, void* to, std::size_t bytes, const Step& change) = 0;
};

std::unique_ptr<Staging> make_staging(std::size_t most_bytes);

}  // namespace gpumuster
