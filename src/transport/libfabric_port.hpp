// One port, driven through the libfabric domain that is that port.
#pragma once

#include <filesystem>
#include <memory>

#include "src/device/device.hpp"
#include "src/evidence/ports/ports.hpp"
#include "src/transport/driven_port.hpp"

namespace gpumuster::network {

bool can_load_libfabric();

/// As `PortLibrary::open`.
std::unique_ptr<DrivenPort> open_with_libfabric(const Port& port, bool by_rdma, Index message_bytes,
                                                Device* gpu, const std::filesystem::path& root);

}  // namespace gpumuster::network
