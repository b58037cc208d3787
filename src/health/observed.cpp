#include "src/health/observed.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>

#include "src/rules/architectures.hpp"

namespace gpumuster {
namespace {

double column_of(const RankRow& rank, const std::string& wanted) {
  double value = missing;
  RankRow::fields([&](const char* name, auto member) {
    if constexpr (std::is_same_v<decltype(member), double RankRow::*>) {
      value = name == wanted ? rank.*member : value;
    }
  });
  return value;
}

/// Tells a link that is built narrow from one that has trained low. What the machine states of
/// itself decides. Where it states nothing, the best link among like GPUs shows what they can do.
class Wiring {
 public:
  explicit Wiring(const Record& record) : record_(record) {
    std::map<std::string, std::set<std::string>> on_node;
    for (const RankRow& rank : record.ranks) {
      ranks_[rank.gpu_uuid] = &rank;
      on_node[rank.node].insert(rank.gpu_uuid);
      gpus_on_[rank.node] =
          std::fmax(rank.gpus_in_node, static_cast<double>(on_node[rank.node].size()));
      raise(rank, "nvlink-down", rank.nvlinks_up);
    }
    for (const NodeRow& node : record.nodes) {
      gpus_on_[node.node] = std::fmax(gpus_on_[node.node], node.gpus_seen);
    }
    for (const auto& [number, highest] : record.highest_readings) {
      raise(record.ranks.at(number), "narrow-link", highest.pcie_width);
      raise(record.ranks.at(number), "link-generation", highest.pcie_generation);
    }
  }

  [[nodiscard]] bool explains(const ObservationRow& row, const std::string& wired_like) const {
    const RankRow& gpu = *ranks_.at(record_.components.rows().at(row.component).name);
    double built = column_of(gpu, wired_like);
    if (wired_like == "nvlinks") {
      // A GPU by itself has nothing to link to.
      if (row.value == 0) {
        return gpus_on_.at(gpu.node) < 2;
      }
      built = std::fmin(figure_for(gpu.gpu_model, rules().nvlinks_built),
                        is_card(gpu.gpu_model) ? missing : row.reference);
    }
    const auto best = best_.find({gpu.gpu_model, gpu.cpu_model, row.cause});
    return !(row.value < (std::isnan(built) && best != best_.end() ? best->second : built));
  }

 private:
  void raise(const RankRow& gpu, const char* cause, double value) {
    double& best = best_[{gpu.gpu_model, gpu.cpu_model, cause}];
    best = std::fmax(best, value);
  }

  const Record& record_;
  std::map<std::string, const RankRow*> ranks_;
  std::map<std::string, double> gpus_on_;
  std::map<std::tuple<std::string, std::string, std::string>, double> best_;
};

Verdict verdict_on(const ObservationRow& row, const CauseRule& rule) {
  if (row.value >= rule.fail_from) {
    return Verdict::fail;
  }
  return row.value >= rule.warn_from ? Verdict::warn : rule.verdict;
}

bool is_within(const ObservationRow& row, const Allowance& allowed) {
  const double count = allowed.count * (allowed.times_reference ? row.reference : 1);
  return !(row.value >
           std::ceil(count * std::fmax(row.seconds, allowed.shortest_seconds) / allowed.seconds));
}

/// Says whether what was logged before the run still stands.
class Resets {
 public:
  Resets(const Record& record, const std::vector<ObservationRow>& rows) : record_(record) {
    for (const RankRow& rank : record.ranks) {
      for (const std::string& name : {rank.gpu_uuid, rank.node}) {
        State& state = states_[name];
        state.asks_for_nothing = state.asks_for_nothing && rank.recovery_action == "none";
        state.says_nothing = state.says_nothing && rank.recovery_action.empty();
        state.has_started = rank.status <= Status::implausible;
      }
    }
    for (const ObservationRow& row : rows) {
      still_shown_.emplace(row.component, rules().causes.at(row.cause).read_from);
    }
  }

  [[nodiscard]] Symptom symptom_for(const ObservationRow& row) const {
    const CauseRule& rule = rules().causes.at(row.cause);
    Symptom symptom{verdict_on(row, rule), row.cause, phrase_of(row)};
    const auto state = states_.find(record_.components.rows().at(row.component).name);
    if (rule.until_gpu_starts && state != states_.end() && state->second.has_started) {
      symptom.verdict = Verdict::pass;
    }
    if (!rule.cleared_by_reset || row.log_line.empty() || !std::isnan(row.time)) {
      return symptom;
    }
    if (state == states_.end()) {
      // It may have been reset since, which leaves no line in the log.
      symptom.verdict = rule.action == "reboot-node" ? symptom.verdict : Verdict::warn;
    } else if (state->second.asks_for_nothing ||
               (record_.sources.was_read(row.component, rule.shown_by) &&
                !still_shown_.contains({row.component, rule.shown_by}))) {
      symptom.verdict = rule.after_reset;
      if (rule.after_reset == Verdict::note) {
        ObservationRow old = row;
        symptom.code = old.cause = "old-xid";
        symptom.sentence = phrase_of(old);
      }
    } else if (state->second.says_nothing && rule.action.starts_with("reset-")) {
      symptom.sentence += rules().unknown_reset;
    }
    return symptom;
  }

 private:
  struct State {
    bool asks_for_nothing = true;
    bool says_nothing = true;
    bool has_started = false;
  };

  const Record& record_;
  /// Of the job's GPUs and nodes, by name.
  std::map<std::string, State> states_;
  std::set<std::pair<int, std::string>> still_shown_;
};

}  // namespace

std::string phrase_of(const ObservationRow& row) {
  const auto text = [](double number) {
    return std::isnan(number) ? "?" : fmt::format("{:.0f}", number);
  };
  const std::string& says = rules().causes.at(row.cause).says;
  const bool names_part = row.part.empty() || says.find("{part}") != std::string::npos;
  return fmt::format(
      fmt::runtime(names_part ? says : says + " in {part}"), fmt::arg("value", text(row.value)),
      fmt::arg("reference", text(row.reference)), fmt::arg("part", row.part),
      fmt::arg("detail", row.detail),
      fmt::arg("because", row.detail.empty() ? "" : " (" + row.detail + ")"),
      fmt::arg("seconds", text(std::ceil(row.seconds))),
      fmt::arg("times", row.readings > 1 ? fmt::format(" ({} times)", row.readings) : ""));
}

std::map<int, std::vector<Symptom>> observed_symptoms(const Record& record) {
  std::vector<ObservationRow> rows = record.observations();
  if (rows.empty()) {
    return {};
  }
  std::ranges::stable_sort(
      rows, {}, [](const ObservationRow& row) { return rules().causes.at(row.cause).precedence; });
  const Wiring wiring(record);
  const Resets resets(record, rows);
  std::map<int, std::vector<Symptom>> symptoms;
  for (const ObservationRow& row : rows) {
    const CauseRule& rule = rules().causes.at(row.cause);
    const ComponentRow& component = record.components.rows().at(row.component);
    if (row.readings < rule.fewest_readings || (rule.allowed && is_within(row, *rule.allowed)) ||
        (component.kind == ComponentKind::port && component.used_for != for_jobs)) {
      continue;
    }
    if (!rule.wired_like.empty() && wiring.explains(row, rule.wired_like)) {
      symptoms[row.component].push_back(
          {Verdict::note, "wiring", phrase_of(row) + ", which is how it is wired"});
    } else {
      symptoms[row.component].push_back(resets.symptom_for(row));
    }
  }
  return symptoms;
}

bool has_failing_observation(const Record& record) {
  return std::ranges::any_of(observed_symptoms(record), [](const auto& of_component) {
    return std::ranges::count(of_component.second, Verdict::fail, &Symptom::verdict) > 0;
  });
}

}  // namespace gpumuster
