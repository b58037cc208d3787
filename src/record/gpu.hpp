#pragma once

#include <string>
#include <vector>

#include "src/base/status.hpp"
#include "src/record/rank_row.hpp"

namespace gpumuster {

/// A GPU as one process sees it, without a context on it.
struct Gpu {
  int ordinal = 0;
  std::string uuid;
  std::string model;
  std::string pci_address;
  int capability = 0;  ///< 90 for 9.0.
  double memory_bytes = missing;
  double l2_bytes = missing;
  double peak_bandwidth = missing;  ///< Bytes a second at the memory's pins.
  double fp32_per_fp64 = missing;  ///< How many times faster it computes in floats than in doubles.
  double multiprocessors = missing;
  double max_sm_clock_mhz = missing;
  std::string ecc_mode;
  std::string compute_mode;
  std::string module_loading;

  static void fields(auto&& visit) {
    visit("ordinal", &Gpu::ordinal);
    visit("uuid", &Gpu::uuid);
    visit("model", &Gpu::model);
    visit("pci_address", &Gpu::pci_address);
    visit("capability", &Gpu::capability);
    visit("memory_bytes", &Gpu::memory_bytes);
    visit("l2_bytes", &Gpu::l2_bytes);
    visit("peak_bandwidth", &Gpu::peak_bandwidth);
    visit("fp32_per_fp64", &Gpu::fp32_per_fp64);
    visit("multiprocessors", &Gpu::multiprocessors);
    visit("max_sm_clock_mhz", &Gpu::max_sm_clock_mhz);
    visit("ecc_mode", &Gpu::ecc_mode);
    visit("compute_mode", &Gpu::compute_mode);
    visit("module_loading", &Gpu::module_loading);
  }
};

/// The GPUs that one process can see.
struct Survey {
  Outcome outcome;
  /// The cause and the cure, where the failure is what a machine with no GPU or no driver gives.
  std::string advice;
  std::vector<Gpu> gpus;

  [[nodiscard]] bool finds_nothing() const { return !advice.empty(); }

  static void fields(auto&& visit) {
    visit("outcome", &Survey::outcome);
    visit("advice", &Survey::advice);
    visit("gpus", &Survey::gpus);
  }
};

inline bool is_mig_slice(const std::string& uuid) { return uuid.starts_with("MIG-"); }

/// Copies what is known of a GPU into its rank's row.
void enter_gpu(const Gpu& gpu, RankRow& row);

}  // namespace gpumuster
