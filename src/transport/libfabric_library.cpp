#include "src/transport/libfabric_library.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <rdma/fi_errno.h>

#include <cstdlib>

#include "kernels/operations.hpp"

namespace gpumuster::network {
namespace {

void* load_libfabric() {
  // MPI's copy or the node's comes before the build's, which may lack the adapter's provider.
  void* library = load_first_of({"libfabric.so.1", GPUMUSTER_LIBFABRIC_LIBRARY});
  if (library == nullptr) {
    throw Unsupported(fmt::format(
        "libfabric cannot be loaded ({}); install it on this node, or load its module", dlerror()));
  }
  return library;
}

}  // namespace

void* libfabric_function(const char* name) {
  [[maybe_unused]] static void* const library = load_libfabric();
  // As the linker would find it, so that a preloaded library takes effect.
  void* function = dlsym(RTLD_DEFAULT, name);
  if (function == nullptr) {
    throw Unsupported(fmt::format("this node's libfabric lacks {}; install 1.14 or later", name));
  }
  return function;
}

std::string libfabric_file() {
  Dl_info place{};
  return dladdr(libfabric_function("fi_version"), &place) != 0 ? place.dli_fname : "libfabric";
}

std::string libfabric_error(ssize_t error) {
  return LIBFABRIC(fi_strerror)(static_cast<int>(std::abs(error)));
}

void check_libfabric(ssize_t result, const char* call) {
  if (result < 0) {
    throw Unsupported(fmt::format("{}: {}", call, libfabric_error(result)));
  }
}

}  // namespace gpumuster::network
