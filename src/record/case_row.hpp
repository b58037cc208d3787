#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace gpumuster {

enum class Where : std::uint8_t { gpu, host };

constexpr std::string_view name_of(Where where) { return where == Where::gpu ? "gpu" : "host"; }

/// What a metric can say about the rank that measured it.
enum class Role : std::uint8_t {
  work,     ///< The rank's own work: a slow one is a slow GPU.
  latency,  ///< Its own, but noisy.
  team,     ///< It depends on other ranks.
  link,     ///< It depends on one partner, and on the link between them.
  audit,    ///< Wrong on purpose, or shown beside such a figure.
  stress,   ///< A load whose answers count. Its time says nothing by itself.
  soak,     ///< Repeated in every cycle of a soak, and judged a cycle at a time.
};

constexpr std::string_view name_of(Role role) {
  constexpr std::array names{"work", "latency", "team", "link", "audit", "stress", "soak"};
  return names.at(static_cast<std::size_t>(role));
}

/// What a case loads, and so what a slow time speaks of.
enum class Resource : std::uint8_t { compute, memory, host_link, gpu_link, network, host };

constexpr std::string_view name_of(Resource resource) {
  constexpr std::array names{"compute", "memory", "host-link", "gpu-link", "network", "host"};
  return names.at(static_cast<std::size_t>(resource));
}

/// The teams in which a case between GPUs runs.
namespace scope {
constexpr const char* pair = "pair";
constexpr const char* node = "node";
constexpr const char* rail = "rail";
constexpr const char* job = "job";
}  // namespace scope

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
  Resource resource = Resource::host;
  /// Whether a healthy GPU runs it at the full rate of its resource.
  int rated = 0;
  /// Whether slow double precision can hold it below that rate.
  int adds_in_f64 = 0;
  /// Whether its samples follow each other under one load, as a time series.
  int sustained = 0;
  int fresh_process = 0;
  /// The collective operation whose bus bandwidth applies, if any.
  std::string collective;
  /// One of those above, or empty.
  std::string scope;
  /// Whether like GPUs with the same libraries must give the same `answer`.
  int same_bits = 0;
  /// For work beside other work: the variant of this benchmark in which it runs alone.
  std::string alone_in;
  /// The part of the component that it loads, where that is not all of it.
  std::string part;
  /// Times are compared only within one. Raise it with any change to a healthy part's time.
  int revision = 1;
  /// The version of the library whose work it times, if any. The same goes for that.
  std::string library;
  /// For a rated case, the rate that it shows, as "memory" or "compute bf16".
  std::string rate_name;
  /// Whether it is a round of the network test that sends between switches.
  int loads_uplinks = 0;
  /// For a case of the soak, the name of the role that it has within one cycle.
  std::string role_in_cycle;

  /// Whether it times a link of the network, in the soak or before.
  [[nodiscard]] bool is_of_network_link() const {
    return resource == Resource::network &&
           (role == Role::link || role_in_cycle == name_of(Role::link));
  }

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
    visit("resource", &CaseRow::resource);
    visit("rated", &CaseRow::rated);
    visit("adds_in_f64", &CaseRow::adds_in_f64);
    visit("sustained", &CaseRow::sustained);
    visit("fresh_process", &CaseRow::fresh_process);
    visit("collective", &CaseRow::collective);
    visit("scope", &CaseRow::scope);
    visit("same_bits", &CaseRow::same_bits);
    visit("alone_in", &CaseRow::alone_in);
    visit("part", &CaseRow::part);
    visit("revision", &CaseRow::revision);
    visit("library", &CaseRow::library);
    visit("rate_name", &CaseRow::rate_name);
    visit("loads_uplinks", &CaseRow::loads_uplinks);
    visit("role_in_cycle", &CaseRow::role_in_cycle);
  }
};

}  // namespace gpumuster
