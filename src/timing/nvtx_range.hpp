#pragma once

#include <string>

namespace gpumuster {

/// Names a stretch of the run in a profiler's timeline. It does nothing in a build without CUDA.
class NvtxRange {
 public:
  explicit NvtxRange(const std::string& name);
  NvtxRange(const NvtxRange&) = delete;
  NvtxRange& operator=(const NvtxRange&) = delete;
  NvtxRange(NvtxRange&&) = delete;
  NvtxRange& operator=(NvtxRange&&) = delete;
  ~NvtxRange();
};

}  // namespace gpumuster
