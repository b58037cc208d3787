#include "src/output/check_output.hpp"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

#include "src/base/text.hpp"

namespace gpumuster {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* nothing_tested = "nothing was tested, since every GPU is busy";

double giga(double value) { return std::round(value / 1e8) / 10; }

Json json_of(const Finding& finding) {
  return {{"verdict", name_of(finding.verdict)},
          {"component", finding.component.name},
          {"kind", name_of(finding.component.kind)},
          {"node", finding.component.node},
          {"cause", finding.cause},
          {"action", finding.action},
          {"message", finding.message}};
}

Json json_of(const RankRow& gpu, const GpuHealth& health) {
  Json entry{{"gpu_uuid", gpu.gpu_uuid},
             {"gpu_model", gpu.gpu_model},
             {"pci_address", gpu.pci_address},
             {"serial", gpu.serial}};
  entry["gpu_index"] = gpu.gpu_index >= 0 ? Json(std::lround(gpu.gpu_index)) : Json();
  entry.update(json_of(health.ruling));
  const auto memory = std::ranges::find(health.rates, Resource::memory, &Rate::resource);
  entry["gb_per_s"] = giga(memory == health.rates.end() ? missing : memory->value);
  entry["peak_gb_per_s"] = giga(gpu.peak_bandwidth);
  entry["rates"] = Json::array();
  for (const Rate& rate : health.rates) {
    entry["rates"].push_back(
        {{"name", rate.name}, {"rate", rate.value}, {"expected", rate.expected.rate}});
  }
  return entry;
}

}  // namespace

std::string check_json(const Record& record, const NodeHealth& health) {
  std::vector<std::string> messages;
  std::ranges::transform(health.of_node, std::back_inserter(messages), &Finding::message);
  if (health.verdict == Verdict::skipped) {
    messages.emplace_back(nothing_tested);
  }
  Json answer{{"node", record.nodes.at(0).node},
              {"verdict", name_of(health.verdict)},
              {"message", fmt::format("{}", fmt::join(messages, "; "))},
              {"gpus", Json::array()},
              {"findings", Json::array()},
              {"waived", Json::array()},
              {"clauses", Json::array()},
              {"not_checked", health.not_checked}};
  for (const RankRow& gpu : record.ranks) {
    answer["gpus"].push_back(json_of(gpu, health.gpus.at(gpu.rank)));
  }
  for (const Finding& finding : health.findings) {
    answer["findings"].push_back(json_of(finding));
  }
  for (const Finding& finding : health.waived) {
    answer["waived"].push_back(json_of(finding));
  }
  for (const Clause& clause : health.clauses) {
    answer["clauses"].push_back({{"key", clause.key},
                                 {"wanted", clause.wanted},
                                 {"outcome", name_of(clause.outcome)},
                                 {"found", clause.found}});
  }
  return answer.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string check_lines(const Record& record, const NodeHealth& health) {
  std::string text;
  const auto add = [&](const Finding& finding, const std::string& subject) {
    text += printable(fmt::format("{}: {}: {}{}", name_of(finding.verdict), subject,
                                  finding.message, advice_text(finding))) +
            "\n";
  };
  for (const RankRow& gpu : record.ranks) {
    Finding ruling = health.gpus.at(gpu.rank).ruling;
    // On the GPU's own line, since scripts count the lines.
    if (ruling.verdict == Verdict::pass && !health.not_checked.empty() && gpu.rank == 0) {
      ruling.message +=
          fmt::format("; not checked on this node: {}", fmt::join(health.not_checked, ", "));
    }
    add(ruling, fmt::format("{} {}, {}", gpu.node, gpu_name(gpu), gpu.gpu_model));
  }
  for (const std::vector<Finding>* findings : {&health.of_node, &health.waived}) {
    for (const Finding& finding : *findings) {
      const ComponentRow& part = finding.component;
      add(finding, part.kind == ComponentKind::node ? part.name : part.node + " " + part.name);
    }
  }
  for (const Clause& clause : health.clauses) {
    if (clause.outcome == Fulfilment::not_checked) {
      text += printable(fmt::format("not checked: {} = {}: {}", clause.key, clause.wanted,
                                    clause.found)) +
              "\n";
    }
  }
  if (health.verdict == Verdict::skipped) {
    add({.verdict = Verdict::skipped, .message = nothing_tested}, record.nodes.at(0).node);
  }
  return text;
}

}  // namespace gpumuster
