#include "src/health/printing.hpp"

#include <fmt/ranges.h>

#include <cmath>

#include "src/base/text.hpp"

namespace gpumuster {
namespace {

std::string json_text(const std::string& text) {
  std::string quoted = "\"";
  for (const unsigned char c : text) {
    quoted += c < ' ' || c == '"' || c == '\\' ? fmt::format("\\u{:04x}", c)
                                               : std::string(1, static_cast<char>(c));
  }
  return quoted + '"';
}

std::string json_number(double value) {
  return std::isfinite(value) ? fmt::format("{:.1f}", value) : "null";
}

}  // namespace

void print_json(const std::string& node, const std::string& node_fault,
                const std::vector<Examination>& gpus, bool failed) {
  std::vector<std::string> entries;
  for (const Examination& examined : gpus) {
    const Health health = judge_health(examined);
    entries.push_back(fmt::format(
        R"({{"gpu_uuid": {}, "gpu_model": {}, "pci_address": {}, "verdict": {}, "message": {}, "gb_per_s": {}, "peak_gb_per_s": {}}})",
        json_text(examined.gpu.gpu_uuid), json_text(examined.gpu.gpu_model),
        json_text(examined.gpu.pci_address), json_text(health.verdict), json_text(health.message),
        json_number(examined.bandwidth / 1e9), json_number(examined.gpu.peak_bandwidth / 1e9)));
  }
  fmt::print(R"({{"node": {}, "verdict": "{}", "message": {}, "gpus": [{}]}}{})", json_text(node),
             failed ? "fail" : "pass", json_text(node_fault), fmt::join(entries, ", "), '\n');
}

void print_lines(const std::string& node, const std::string& node_fault,
                 const std::vector<Examination>& gpus) {
  for (const Examination& examined : gpus) {
    const Health health = judge_health(examined);
    fmt::print("{}\n", printable(fmt::format("{}: {} {} at {} ({}): {}", health.verdict, node,
                                             examined.gpu.gpu_uuid, examined.gpu.pci_address,
                                             examined.gpu.gpu_model, health.message)));
  }
  if (!node_fault.empty()) {
    fmt::print("{}\n", printable(fmt::format("fail: {}: {}", node, node_fault)));
  }
}

}  // namespace gpumuster
