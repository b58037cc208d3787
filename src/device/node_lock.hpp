#pragma once

#include "src/base/descriptor.hpp"

namespace gpumuster {

/// A lock among the children of one process. It needs no file, and ends with its holder.
class NodeLock {
 public:
  /// Gives up after that many seconds, since a sibling may hang in its turn.
  explicit NodeLock(double patience);

  [[nodiscard]] bool is_ours() const { return is_ours_; }

 private:
  Descriptor socket_;
  bool is_ours_ = false;
};

}  // namespace gpumuster
