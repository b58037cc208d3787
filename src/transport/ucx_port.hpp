// One port, driven through a UCX context that may use no other.
#pragma once

#include <filesystem>
#include <memory>

#include "src/device/device.hpp"
#include "src/evidence/ports/ports.hpp"
#include "src/transport/driven_port.hpp"

namespace gpumuster::network {

bool can_load_ucx();

/// As `PortLibrary::open`.
std::unique_ptr<DrivenPort> open_with_ucx(const Port& port, bool by_rdma, Index message_bytes,
                                          Device* gpu, const std::filesystem::path& root);

}  // namespace gpumuster::network
