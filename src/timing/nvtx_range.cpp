#include "src/timing/nvtx_range.hpp"

#include "build.hpp"

#if GPUMUSTER_HAS_CUDA
#include <nvtx3/nvToolsExt.h>
#endif

namespace gpumuster {

#if GPUMUSTER_HAS_CUDA
NvtxRange::NvtxRange(const std::string& name) { nvtxRangePushA(name.c_str()); }
NvtxRange::~NvtxRange() { nvtxRangePop(); }
#else
NvtxRange::NvtxRange(const std::string& /*name*/) {}
NvtxRange::~NvtxRange() = default;
#endif

}  // namespace gpumuster
