// The rows of the results file's tables. `fields` names the columns; docs/file-format.md
// explains them. A column that a release has written keeps its name and its meaning.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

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
  }
};

struct NodeRow {
  std::string node;
  int gpus_seen = 0;
  int gpus_expected = 0;
  std::string untested;
  Status status = Status::ok;
  std::string message;

  static void fields(auto&& visit) {
    visit("node", &NodeRow::node);
    visit("gpus_seen", &NodeRow::gpus_seen);
    visit("gpus_expected", &NodeRow::gpus_expected);
    visit("untested", &NodeRow::untested);
    visit("status", &NodeRow::status);
    visit("message", &NodeRow::message);
  }
};

enum class Where : std::uint8_t { gpu, host };

constexpr std::string_view name_of(Where where) { return where == Where::gpu ? "gpu" : "host"; }

/// What a metric can say about the rank that measured it.
enum class Role : std::uint8_t {
  work,     ///< The rank's own work: a slow one is a slow GPU.
  latency,  ///< Its own, but noisy.
  team,     ///< It depends on other ranks.
  link,     ///< It depends on one partner's node and the network between them.
  audit,    ///< Wrong on purpose, or shown beside such a figure.
};

constexpr std::string_view name_of(Role role) {
  constexpr std::array names{"work", "latency", "team", "link", "audit"};
  return names.at(static_cast<std::size_t>(role));
}

struct CaseRow {
  std::string benchmark;
  std::string impl;
  std::string dtype;
  std::string variant;
  std::int64_t elements = 0;
  std::int64_t bytes = 0;
  std::int64_t operations = 0;
  std::string operation;
  std::string metric;
  std::string unit = "s";
  Where where = Where::gpu;
  std::string backend;
  Role role = Role::work;
  int headline = 0;
  int memory_bound = 0;
  int team_size = 0;

  static void fields(auto&& visit) {
    visit("benchmark", &CaseRow::benchmark);
    visit("impl", &CaseRow::impl);
    visit("dtype", &CaseRow::dtype);
    visit("variant", &CaseRow::variant);
    visit("elements", &CaseRow::elements);
    visit("bytes", &CaseRow::bytes);
    visit("operations", &CaseRow::operations);
    visit("operation", &CaseRow::operation);
    visit("metric", &CaseRow::metric);
    visit("unit", &CaseRow::unit);
    visit("where", &CaseRow::where);
    visit("backend", &CaseRow::backend);
    visit("role", &CaseRow::role);
    visit("headline", &CaseRow::headline);
    visit("memory_bound", &CaseRow::memory_bound);
    visit("team_size", &CaseRow::team_size);
  }
};

/// How the working set stood to the last-level cache.
enum class Cache : std::uint8_t { unused, fits, flushed, streamed };

constexpr std::string_view name_of(Cache cache) {
  constexpr std::array names{"", "cache", "flushed", "streamed"};
  return names.at(static_cast<std::size_t>(cache));
}

struct ResultRow {
  int rank = 0;
  int case_row = 0;
  int attempt = 1;
  int partner = -1;
  Status status = Status::ok;
  Cache cache = Cache::unused;
  double median = missing;
  double spread = missing;
  double median_low = missing;
  double median_high = missing;
  double first_call = missing;
  double answer = missing;
  double started = missing;
  double ended = missing;
  std::int64_t first_sample = 0;
  std::int64_t sample_count = 0;
  std::string message;

  static void fields(auto&& visit) {
    visit("rank", &ResultRow::rank);
    visit("case", &ResultRow::case_row);
    visit("attempt", &ResultRow::attempt);
    visit("partner", &ResultRow::partner);
    visit("status", &ResultRow::status);
    visit("cache", &ResultRow::cache);
    visit("median", &ResultRow::median);
    visit("spread", &ResultRow::spread);
    visit("median_low", &ResultRow::median_low);
    visit("median_high", &ResultRow::median_high);
    visit("first_call", &ResultRow::first_call);
    visit("answer", &ResultRow::answer);
    visit("started", &ResultRow::started);
    visit("ended", &ResultRow::ended);
    visit("first_sample", &ResultRow::first_sample);
    visit("sample_count", &ResultRow::sample_count);
    visit("message", &ResultRow::message);
  }
};

/// One reading of a GPU's sensors.
struct EvidenceRow {
  int rank = 0;
  int case_row = 0;
  double time = missing;
  double sm_clock_mhz = missing;
  double memory_clock_mhz = missing;
  double temperature_c = missing;
  double power_w = missing;
  double throttle_reasons = missing;
  double pcie_generation = missing;
  double pcie_width = missing;
  double new_corrected_ecc = missing;
  double new_uncorrected_ecc = missing;
  double remapped_rows = missing;
  double remap_pending = missing;
  double remap_failed = missing;
  double other_processes = missing;

  static void fields(auto&& visit) {
    visit("rank", &EvidenceRow::rank);
    visit("case", &EvidenceRow::case_row);
    visit("time", &EvidenceRow::time);
    visit("sm_clock_mhz", &EvidenceRow::sm_clock_mhz);
    visit("memory_clock_mhz", &EvidenceRow::memory_clock_mhz);
    visit("temperature_c", &EvidenceRow::temperature_c);
    visit("power_w", &EvidenceRow::power_w);
    visit("throttle_reasons", &EvidenceRow::throttle_reasons);
    visit("pcie_generation", &EvidenceRow::pcie_generation);
    visit("pcie_width", &EvidenceRow::pcie_width);
    visit("new_corrected_ecc", &EvidenceRow::new_corrected_ecc);
    visit("new_uncorrected_ecc", &EvidenceRow::new_uncorrected_ecc);
    visit("remapped_rows", &EvidenceRow::remapped_rows);
    visit("remap_pending", &EvidenceRow::remap_pending);
    visit("remap_failed", &EvidenceRow::remap_failed);
    visit("other_processes", &EvidenceRow::other_processes);
  }
};

/// What has been measured, by one rank in one phase or by all in a whole run.
struct Measured {
  std::vector<ResultRow> results;
  std::vector<double> samples;
  std::vector<EvidenceRow> evidence;

  static void fields(auto&& visit) {
    visit("results", &Measured::results);
    visit("samples", &Measured::samples);
    visit("evidence", &Measured::evidence);
  }
};

}  // namespace gpumuster
