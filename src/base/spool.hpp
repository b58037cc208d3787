#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "src/base/descriptor.hpp"
#include "src/base/wire.hpp"

namespace gpumuster {

/// Keeps pieces of data in a nameless file in the temporary folder, which goes with the process.
/// A piece for which there is no room there stays in memory, so none is ever lost.
class Spool {
 public:
  void put(Bytes bytes);
  /// Pieces are numbered in the order of their coming.
  [[nodiscard]] Bytes get(std::size_t piece) const;

 private:
  struct Piece {
    std::int64_t offset;
    std::size_t size;
    Bytes in_memory;
  };

  void write_at_end(const Bytes& bytes);

  Descriptor file_;
  std::int64_t end_ = 0;
  std::vector<Piece> pieces_;
};

}  // namespace gpumuster
