#include "src/record/team_faults.hpp"

#include <fmt/core.h>

#include <map>
#include <set>

namespace gpumuster {

std::vector<TeamFaultRow> team_faults_in(const Record& record) {
  using Kind = std::pair<std::string, std::string>;
  std::map<Kind, const ResultRow*> first;
  std::set<Kind> has_run;
  const auto kind_of = [&](int case_row) {
    return Kind(record.cases.at(case_row).scope, record.cases.at(case_row).impl);
  };
  for (const auto& [number, row] : record.findings) {
    if (row.team >= 0) {
      first.try_emplace(kind_of(row.case_row), &row);
    }
  }
  for (const int case_row : record.run_by_a_team) {
    has_run.insert(kind_of(case_row));
  }
  std::vector<TeamFaultRow> faults;
  faults.reserve(first.size());
  for (const auto& [kind, row] : first) {
    faults.push_back({row, !has_run.contains(kind)});
  }
  return faults;
}

std::string team_fault_text(const Record& record, const ResultRow& row) {
  return fmt::format("the group of rank {} on {}, in {}{}: {}", row.rank,
                     record.ranks.at(row.rank).node, title_of(record.cases.at(row.case_row)),
                     row.cycle > 0 ? fmt::format(" (cycle {})", row.cycle) : "", row.message);
}

}  // namespace gpumuster
