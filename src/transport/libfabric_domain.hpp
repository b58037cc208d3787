// Which of libfabric's providers, and which of its domains, is a port.
#pragma once

#include <rdma/fabric.h>

#include <cstdint>
#include <memory>

#include "src/evidence/ports/ports.hpp"

namespace gpumuster::network {

/// Sets what the provider reads only from the environment, unless the job has set it.
void tune_provider_for(const Port& port, bool by_rdma, std::int64_t message_bytes);

/// How to open a reliable endpoint for tagged messages on that port alone. With `from_gpu`, one
/// that takes GPU memory. Throws `Unsupported`, with the cure, where libfabric offers none.
std::shared_ptr<fi_info> find_domain(const Port& port, bool by_rdma, bool from_gpu);

}  // namespace gpumuster::network
