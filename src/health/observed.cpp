#include "src/health/observed.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>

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

/// Tells a link that is built narrow from one that has trained low.
class Wiring {
 public:
  Wiring(const Record& record, const std::vector<ObservationRow>& rows) : record_(record) {
    for (const RankRow& rank : record.ranks) {
      ranks_[rank.gpu_uuid] = &rank;
    }
    for (const auto& [number, highest] : record.highest_readings) {
      const RankRow& rank = record.ranks.at(number);
      read_[rank.gpu_model].insert(rank.gpu_uuid);
    }
    for (const ObservationRow& row : rows) {
      ++alike_[key_of(row)];
    }
  }

  [[nodiscard]] bool explains(const ObservationRow& row, const std::string& slot_column) const {
    const ComponentRow& gpu = record_.components.rows().at(row.component);
    const std::size_t gpus = read_.contains(gpu.model) ? read_.at(gpu.model).size() : 0;
    if (slot_column == "peers") {
      return 2 * alike_.at(key_of(row)) > gpus;
    }
    const double slot = column_of(*ranks_.at(gpu.name), slot_column);
    // A lone GPU has only its slot to be held against.
    return row.value == slot ||
           (alike_.at(key_of(row)) == gpus && (gpus > 1 || !(slot > row.value)));
  }

 private:
  using Key = std::tuple<std::string, std::string, double>;

  [[nodiscard]] Key key_of(const ObservationRow& row) const {
    return {record_.components.rows().at(row.component).model, row.cause, std::fmax(row.value, 0)};
  }

  const Record& record_;
  std::map<std::string, const RankRow*> ranks_;
  std::map<std::string, std::set<std::string>> read_;
  std::map<Key, std::size_t> alike_;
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
  explicit Resets(const Record& record) {
    for (const RankRow& rank : record.ranks) {
      for (const std::string& name : {rank.gpu_uuid, rank.node}) {
        bool& is_clear = is_clear_.try_emplace(name, true).first->second;
        is_clear = is_clear && rank.recovery_action == "none";
      }
    }
  }

  /// Nothing for a GPU that the job could not ask.
  [[nodiscard]] std::optional<bool> is_clear(const ComponentRow& component) const {
    const auto found = is_clear_.find(component.name);
    return found == is_clear_.end() ? std::nullopt : std::optional(found->second);
  }

 private:
  std::map<std::string, bool> is_clear_;
};

Symptom symptom_for(ObservationRow row, const ComponentRow& component, const Resets& resets) {
  const CauseRule& rule = rules().causes.at(row.cause);
  Verdict verdict = verdict_on(row, rule);
  if (rule.cleared_by_reset && !row.log_line.empty() && std::isnan(row.time)) {
    const std::optional<bool> is_clear = resets.is_clear(component);
    if (is_clear.value_or(false)) {
      row.cause = "old-xid";
      verdict = Verdict::note;
    } else if (!is_clear && rule.action != "reboot-node") {
      // It may have been reset since, which leaves no line in the log.
      verdict = std::min(verdict, Verdict::warn);
    }
  }
  return {verdict, row.cause, phrase_of(row)};
}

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
      fmt::arg("detail", row.detail), fmt::arg("seconds", text(std::ceil(row.seconds))),
      fmt::arg("times", row.readings > 1 ? fmt::format(" ({} times)", row.readings) : ""));
}

std::map<int, std::vector<Symptom>> observed_symptoms(const Record& record) {
  std::vector<ObservationRow> rows = record.observations();
  std::ranges::stable_sort(
      rows, {}, [](const ObservationRow& row) { return rules().causes.at(row.cause).precedence; });
  const Wiring wiring(record, rows);
  const Resets resets(record);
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
      symptoms[row.component].push_back(symptom_for(row, component, resets));
    }
  }
  return symptoms;
}

}  // namespace gpumuster
