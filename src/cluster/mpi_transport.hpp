// What MPI carries its messages by.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace gpumuster {

/// UCX and Open MPI 5 start the GPU driver inside MPI_Init, which makes every later start a warm
/// one, and stalls where a GPU hangs. This tells them not to. Call it before any thread starts.
void keep_mpi_off_gpus();

/// The opposite, for an MPI library that can.
void let_mpi_take_gpu_memory();

struct Transport {
  /// Open MPI's point-to-point layer, such as "ucx" or "ob1". Empty for another library.
  std::string layer;
  /// What that layer may send by, where Open MPI chooses it.
  std::vector<std::string> carriers;

  static Transport in_use();

  /// As "ob1 (self, tcp, vader)".
  [[nodiscard]] std::string text() const;
  [[nodiscard]] bool has_only_tcp_between_nodes() const;
};

/// The name of an InfiniBand or RoCE adapter with an active port, or else empty.
std::string active_rdma_adapter(const std::filesystem::path& pci_devices);

}  // namespace gpumuster
