#include "src/nccl/nccl_library.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include "kernels/operations.hpp"
#include "src/base/variables.hpp"

namespace gpumuster {

NcclLibrary::NcclLibrary(const NcclSettings& settings)
    : library_(dlopen(settings.library.c_str(), RTLD_NOW)) {
  if (library_ == nullptr) {
    throw Unsupported(fmt::format(
        "NCCL was not found ({}); install libnccl2 or load its module, or add the folder that "
        "holds libnccl.so.2 to LD_LIBRARY_PATH",
        dlerror()));
  }
  // With it a call could wait for ever, where a team must be able to give up.
  set_nccl_variable("NCCL_COMM_BLOCKING", "0");
  if (settings.shares_gpu) {
    // NCCL refuses two ranks on one GPU, unless it takes them to be on different hosts.
    set_nccl_variable("NCCL_HOSTID", fmt::format("gpumuster-rank-{}", settings.rank));
    if (settings.job_has_one_host && !variable("NCCL_SOCKET_IFNAME")) {
      set_nccl_variable("NCCL_SOCKET_IFNAME", "lo");
    }
  }
  int code = 0;
  if (call("ncclGetVersion", &code) != nccl::success || code < nccl::oldest_version) {
    throw Unsupported(
        "this NCCL cannot end a collective that hangs; put NCCL 2.14 or later first in "
        "LD_LIBRARY_PATH");
  }
  version_ = fmt::format("{}.{}.{}", code / 10000, code / 100 % 100, code % 100);
}

void* NcclLibrary::symbol(const char* name) const {
  void* found = dlsym(library_, name);
  if (found == nullptr) {
    throw Unsupported(fmt::format("libnccl.so.2 lacks {}; install NCCL again", name));
  }
  return found;
}

}  // namespace gpumuster
