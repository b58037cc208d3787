#include "src/transport/port_library.hpp"

#include <algorithm>

#include "build.hpp"
#include "src/base/errors.hpp"
#include "src/transport/libfabric_port.hpp"
#include "src/transport/ucx_port.hpp"

namespace gpumuster::network {
namespace {

bool needs_libfabric(const std::vector<End>& ends) {
  return std::ranges::any_of(ends, &Port::needs_libfabric, &End::port);
}

}  // namespace

std::string PortLibrary::why_absent() const {
  return fmt::format("this build has no {}; install it, as Debian's {}, and rebuild", name,
                     debian_package);
}

bool PortLibrary::should_drive(const Port& port) const {
  return impl == "ucx" ? port.is_connectx : port.needs_libfabric();
}

std::array<PortLibrary, 2> port_libraries() {
  PortLibrary ucx{"ucx", "UCX", "libucx-dev"};
  PortLibrary libfabric{"libfabric", "libfabric", "libfabric-dev"};
#if GPUMUSTER_HAS_UCX
  ucx.version = build::ucx_version;
  ucx.can_load = can_load_ucx;
  ucx.open = open_with_ucx;
#endif
#ifdef GPUMUSTER_LIBFABRIC_VERSION
  libfabric.version = GPUMUSTER_LIBFABRIC_VERSION;
  libfabric.can_load = can_load_libfabric;
  libfabric.open = open_with_libfabric;
#endif
  return {ucx, libfabric};
}

PortLibrary library_for(const std::vector<std::string>& impls, const std::vector<End>& ends) {
  const auto [ucx, libfabric] = port_libraries();
  const bool wants_ucx = std::ranges::count(impls, ucx.impl) > 0;
  const bool wants_libfabric = std::ranges::count(impls, libfabric.impl) > 0;
  if (wants_ucx && wants_libfabric) {
    refuse("--impl: ucx and libfabric would drive the same ports; give each a run of its own");
  }
  return wants_libfabric || (!wants_ucx && needs_libfabric(ends)) ? libfabric : ucx;
}

Index message_bytes_for(const std::vector<End>& ends) {
  // EFA's provider copies a shorter message through buffers of its own.
  return needs_libfabric(ends) ? 1 << 20 : 1 << 18;
}

}  // namespace gpumuster::network
