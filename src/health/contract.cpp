#include "src/health/contract.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

namespace gpumuster {
namespace {

/// What the node's parts show for one key.
struct Shown {
  std::set<std::string> texts;
  std::set<double> numbers;
  /// Why the node cannot meet the clause even if these values do.
  std::string lacking;
  /// Why a value that falls short says nothing against the node.
  std::string excuse;

  void add(const std::string& text) {
    if (text.empty()) {
      lacking = "it was not stated";
    } else {
      texts.insert(text);
    }
  }

  void add(double number) {
    if (std::isnan(number)) {
      lacking = "it was not stated";
    } else {
      numbers.insert(number);
    }
  }

  [[nodiscard]] bool is_empty() const { return texts.empty() && numbers.empty(); }
};

Shown gpu_count(const Record& record) {
  std::set<std::string> cards;
  double on_bus = missing;
  for (const RankRow& gpu : record.ranks) {
    // The slices of a GPU share its address.
    cards.insert(gpu.gpu_uuid.starts_with("MIG-") ? gpu.pci_address : gpu.gpu_uuid);
    on_bus = std::fmax(on_bus, gpu.gpus_in_node);
  }
  const auto seen = static_cast<double>(cards.size());
  if (on_bus > 0) {
    return {.numbers = {on_bus}, .lacking = seen < on_bus ? "some were hidden" : ""};
  }
  const int expected = record.nodes.at(0).gpus_expected;
  return {.numbers = {seen},
          .excuse = expected > 0 && expected <= seen ? "some may have been hidden" : ""};
}

std::vector<ComponentRow> ports_up(const Record& record) {
  std::vector<ComponentRow> ports = record.components.rows();
  for (const ObservationRow& row : record.observations()) {
    if (rules().causes.at(row.cause).cause == "port-down") {
      ports.at(row.component).used_for.clear();
    }
  }
  std::erase_if(ports, [](const ComponentRow& port) { return port.used_for != for_jobs; });
  return ports;
}

Shown shown_for(const std::string& key, const Record& record) {
  if (key == "gpus") {
    return gpu_count(record);
  }
  const std::vector<ComponentRow> ports = ports_up(record);
  if (key == "ports") {
    return {.numbers = {static_cast<double>(ports.size())}};
  }
  Shown shown;
  for (const ComponentRow& port : ports) {
    if (key == "port_gbit_s") {
      shown.add(std::round(port.link_rate * 80 / 1e9) / 10);
    } else if (key == "adapter_firmware") {
      shown.add(port.firmware);
    }
  }
  for (const RankRow& gpu : record.ranks) {
    RankRow::fields([&](const char* column, auto member) {
      if constexpr (requires { shown.add(gpu.*member); }) {
        if (column == key) {
          shown.add(gpu.*member);
        }
      }
    });
  }
  return shown;
}

std::string text_of(const Shown& shown, const ClauseRule& rule) {
  const std::string values = shown.numbers.empty()
                                 ? fmt::format("{}", fmt::join(shown.texts, ", "))
                                 : fmt::format("{:g}", fmt::join(shown.numbers, ", "));
  return fmt::format(fmt::runtime(rule.says), values);
}

Clause judge_clause(const Expected& expected, const Record& record) {
  const ClauseRule& rule = rules().clauses.at(expected.key);
  const Shown shown = shown_for(expected.key, record);
  Shown unmet = shown;
  std::erase_if(unmet.texts, [&](const auto& text) { return matches(text, expected.patterns); });
  std::erase_if(unmet.numbers, [&](double number) {
    return rule.is_exact ? std::abs(number - expected.number) < 1 : number >= expected.number;
  });
  Clause clause{.key = expected.key,
                .wanted = expected.patterns.empty()
                              ? fmt::format("{:g}", expected.number)
                              : fmt::format("{}", fmt::join(expected.patterns, " or "))};
  if (!unmet.is_empty()) {
    clause.outcome = shown.excuse.empty() ? Fulfilment::unmet : Fulfilment::not_checked;
    clause.found = shown.excuse.empty() ? text_of(unmet, rule) : shown.excuse;
  } else if (!shown.lacking.empty() || shown.is_empty()) {
    clause.found = shown.lacking.empty() ? rule.unread : shown.lacking;
  } else {
    clause.outcome = Fulfilment::met;
    clause.found = text_of(shown, rule);
  }
  return clause;
}

}  // namespace

std::string name_of(Fulfilment outcome) {
  constexpr std::array names{"met", "unmet", "not-checked"};
  return names.at(static_cast<std::size_t>(outcome));
}

std::vector<Clause> judge_clauses(const Record& record, const Site& site) {
  std::vector<Clause> clauses;
  for (const Expected& expected : site.expectations) {
    if (matches(record.nodes.at(0).node, expected.nodes)) {
      clauses.push_back(judge_clause(expected, record));
    }
  }
  return clauses;
}

std::vector<Symptom> symptoms_of(const std::vector<Clause>& clauses) {
  std::vector<Symptom> symptoms;
  for (const Clause& clause : clauses) {
    if (clause.outcome == Fulfilment::unmet) {
      symptoms.push_back({Verdict::fail, rules().clauses.at(clause.key).cause,
                          fmt::format("it shows {}, where the site file expects {}", clause.found,
                                      clause.wanted)});
    }
  }
  return symptoms;
}

}  // namespace gpumuster
