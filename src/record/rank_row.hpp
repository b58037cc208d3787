#pragma once

#include <string>

#include "src/base/status.hpp"

namespace gpumuster {

struct RankRow {
  int rank = 0;
  std::string node;
  std::string hostname;
  std::string gpu_uuid;
  std::string gpu_model;
  std::string pci_address;
  Status status = Status::ok;
  std::string message;
  std::string phase;
  int shared = 0;
  double peak_bandwidth = missing;
  double memory_bytes = missing;
  double l2_bytes = missing;
  double fp32_per_fp64 = missing;
  std::string compute_capability;
  std::string compute_mode;
  std::string module_loading;
  std::string driver_held_by;
  std::string cores;
  std::string gpu_cores;
  std::string placement;
  std::string persistence_mode;
  std::string serial;
  std::string vbios;
  std::string driver;
  double power_limit_w = missing;
  double pcie_max_generation = missing;
  double pcie_max_width = missing;
  double slot_max_generation = missing;
  double slot_max_width = missing;
  double host_path_bandwidth = missing;
  double multiprocessors = missing;
  double max_sm_clock_mhz = missing;
  std::string ecc_mode;
  std::string cpu_model;
  double host_memory_bytes = missing;
  std::string host_kind;
  double host_cores = missing;
  std::string kernel;
  /// As `nvidia-smi` numbers it for an administrator, who sees all of the node's GPUs.
  double gpu_index = missing;
  /// Where a technician finds it, as "module 3" or "PCIe slot 5, module 1".
  std::string slot;
  /// What the driver asked for when the run began: "none", or empty where it does not say.
  std::string recovery_action;
  /// What could not be read of the GPU, and of its node, in words with "; " between.
  std::string unread;
  std::string unread_of_node;
  /// The number of the CUDA error behind the status, or 0.
  int cuda_error = 0;
  /// "pcie" or "c2c".
  std::string host_link;
  double nvlinks_up = missing;
  /// The same for the GPUs of several nodes that NVLink joins.
  std::string nvlink_domain;
  /// How many GPUs the node's driver has, whether or not the job was given them.
  double gpus_in_node = missing;
  double default_power_limit_w = missing;
  /// Bytes a second in one direction, as the driver states them: of one NVLink, and of all the
  /// links of its NVLink-C2C.
  double nvlink_rate = missing;
  double c2c_rate = missing;
  /// What its NVLinks lead to: "switch" or "gpu". In the second case, the fewest to any one GPU.
  std::string nvlink_peer;
  double nvlinks_per_peer = missing;
  /// Its share of `host_path_bandwidth` when all GPUs under the same bridges use them.
  double shared_path_bandwidth = missing;

  static void fields(auto&& visit) {
    visit("rank", &RankRow::rank);
    visit("node", &RankRow::node);
    visit("hostname", &RankRow::hostname);
    visit("gpu_uuid", &RankRow::gpu_uuid);
    visit("gpu_model", &RankRow::gpu_model);
    visit("pci_address", &RankRow::pci_address);
    visit("status", &RankRow::status);
    visit("message", &RankRow::message);
    visit("phase", &RankRow::phase);
    visit("shared", &RankRow::shared);
    visit("peak_bandwidth", &RankRow::peak_bandwidth);
    visit("memory_bytes", &RankRow::memory_bytes);
    visit("l2_bytes", &RankRow::l2_bytes);
    visit("fp32_per_fp64", &RankRow::fp32_per_fp64);
    visit("compute_capability", &RankRow::compute_capability);
    visit("compute_mode", &RankRow::compute_mode);
    visit("module_loading", &RankRow::module_loading);
    visit("driver_held_by", &RankRow::driver_held_by);
    visit("cores", &RankRow::cores);
    visit("gpu_cores", &RankRow::gpu_cores);
    visit("placement", &RankRow::placement);
    visit("persistence_mode", &RankRow::persistence_mode);
    visit("serial", &RankRow::serial);
    visit("vbios", &RankRow::vbios);
    visit("driver", &RankRow::driver);
    visit("power_limit_w", &RankRow::power_limit_w);
    visit("pcie_max_generation", &RankRow::pcie_max_generation);
    visit("pcie_max_width", &RankRow::pcie_max_width);
    visit("slot_max_generation", &RankRow::slot_max_generation);
    visit("slot_max_width", &RankRow::slot_max_width);
    visit("host_path_bandwidth", &RankRow::host_path_bandwidth);
    visit("multiprocessors", &RankRow::multiprocessors);
    visit("max_sm_clock_mhz", &RankRow::max_sm_clock_mhz);
    visit("ecc_mode", &RankRow::ecc_mode);
    visit("cpu_model", &RankRow::cpu_model);
    visit("host_memory_bytes", &RankRow::host_memory_bytes);
    visit("host_kind", &RankRow::host_kind);
    visit("host_cores", &RankRow::host_cores);
    visit("kernel", &RankRow::kernel);
    visit("gpu_index", &RankRow::gpu_index);
    visit("slot", &RankRow::slot);
    visit("recovery_action", &RankRow::recovery_action);
    visit("unread", &RankRow::unread);
    visit("unread_of_node", &RankRow::unread_of_node);
    visit("cuda_error", &RankRow::cuda_error);
    visit("host_link", &RankRow::host_link);
    visit("nvlinks_up", &RankRow::nvlinks_up);
    visit("nvlink_domain", &RankRow::nvlink_domain);
    visit("gpus_in_node", &RankRow::gpus_in_node);
    visit("default_power_limit_w", &RankRow::default_power_limit_w);
    visit("nvlink_rate", &RankRow::nvlink_rate);
    visit("c2c_rate", &RankRow::c2c_rate);
    visit("nvlink_peer", &RankRow::nvlink_peer);
    visit("nvlinks_per_peer", &RankRow::nvlinks_per_peer);
    visit("shared_path_bandwidth", &RankRow::shared_path_bandwidth);
  }
};

}  // namespace gpumuster
