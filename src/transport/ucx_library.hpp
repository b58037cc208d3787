// UCX, loaded when it is first needed. Linked in, it would hook the allocator and take over
// signals in every command, and read its settings before the program could change them.
#pragma once

#include <ucp/api/ucp.h>

#include <string>

#include "src/transport/loading.hpp"

namespace gpumuster::network {

/// The address of one of UCX's functions. Throws `Unsupported` if UCX cannot be loaded.
void* ucx_function(const char* name);

/// As `UCX(ucp_cleanup)(context)`.
#define UCX(name) GPUMUSTER_LOADED(::gpumuster::network::ucx_function, name)

/// Throws `Unsupported`, since it is UCX or its set-up that has failed.
void check_ucx(ucs_status_t status, const char* call);

/// Whether UCX can move GPU memory. It loads UCX's CUDA module, which MPI was told to leave out.
bool ucx_load_cuda();

/// What UCX can do with an RDMA adapter.
struct UcxAdapter {
  bool is_found = false;
  /// Whether the adapter can reach GPU memory, through nvidia-peermem.
  bool has_peer_memory = false;
  /// Whether it would take a DMA-BUF, which the GPU's driver must also give.
  bool takes_dma_buf = false;
};

UcxAdapter ucx_adapter(const std::string& device);

}  // namespace gpumuster::network
