#include "src/output/check_metrics.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <cmath>
#include <map>

#include "src/base/text.hpp"

namespace gpumuster {
namespace {

using Labels = std::vector<std::pair<const char*, std::string>>;

class Gauge {
 public:
  Gauge(const char* name, const std::string& help)
      : name_(fmt::format("gpumuster_check_{}", name)),
        heading_(fmt::format("# HELP {0} {1}\n# TYPE {0} gauge\n", name_, help)) {}

  /// Prometheus refuses a whole file that has one series twice, so those add up.
  void add(const Labels& labels, double value) {
    std::string list;
    for (const auto& [name, text] : labels) {
      // Without control characters, a string of JSON's is one of Prometheus's.
      list += fmt::format("{}{}={}", list.empty() ? "" : ",", name,
                          nlohmann::json(printable(text))
                              .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
    }
    if (!std::isnan(value)) {
      values_[list] += value;
    }
  }

  [[nodiscard]] std::string text() const {
    std::string all = heading_;
    for (const auto& [labels, value] : values_) {
      all += fmt::format("{}{{{}}} {}\n", name_, labels, value);
    }
    return all;
  }

 private:
  std::string name_;
  std::string heading_;
  std::map<std::string, double> values_;
};

/// The numbers of `gpumuster-analyze verdict`, to which a GPU that was skipped is inconclusive.
double level_of(Verdict verdict) {
  if (verdict >= Verdict::warn) {
    return verdict == Verdict::fail ? 3 : 2;
  }
  return verdict >= Verdict::skipped ? 1 : 0;
}

void count(const std::vector<Finding>& findings, const std::string& node, Gauge& gauge) {
  for (const Finding& found : findings) {
    gauge.add({{"verdict", name_of(found.verdict)},
               {"node", node},
               {"kind", std::string(name_of(found.component.kind))},
               {"component", found.component.name},
               {"cause", found.cause},
               {"action", found.action}},
              1);
  }
}

}  // namespace

std::string check_metrics(const Record& record, const NodeHealth& health, std::time_t when) {
  const std::string levels = "0 pass, 1 not tested or inconclusive, 2 warn, 3 fail.";
  Gauge of_node("node_verdict", "The worst verdict on the node or a part of it: " + levels);
  Gauge of_gpu("gpu_verdict", "The GPU's verdict: " + levels);
  Gauge speeds("gpu_speed_ratio", "A rate of the GPU's, over the expected one.");
  Gauge findings("finding", "A finding, with its cause and action.");
  Gauge waived("waived_finding", "A finding that the site file waives.");
  Gauge time("timestamp_seconds", "When the check ended.");

  const std::string& node = record.nodes.at(0).node;
  of_node.add({{"node", node}}, level_of(health.verdict));
  time.add({{"node", node}}, static_cast<double>(when));
  for (const RankRow& gpu : record.ranks) {
    const Labels labels{{"node", node},
                        {"gpu", gpu.gpu_index >= 0 ? fmt::format("{:.0f}", gpu.gpu_index) : ""},
                        {"pci_address", gpu.pci_address},
                        {"uuid", gpu.gpu_uuid},
                        {"model", gpu.gpu_model}};
    const GpuHealth& own = health.gpus.at(gpu.rank);
    of_gpu.add(labels, level_of(own.ruling.verdict));
    // No alert may fire for what is waived, not even one on its speed.
    if (own.ruling.verdict == Verdict::waived) {
      continue;
    }
    for (const Rate& rate : own.rates) {
      Labels named = labels;
      named.emplace_back("test", rate.name);
      speeds.add(named, rate.value / rate.expected.rate);
    }
  }
  count(health.findings, node, findings);
  count(health.waived, node, waived);
  return of_node.text() + of_gpu.text() + speeds.text() + findings.text() + waived.text() +
         time.text();
}

}  // namespace gpumuster
