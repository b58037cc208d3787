#include "src/record/record.hpp"

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "src/base/fatal_error.hpp"
#include "src/base/text.hpp"
#include "src/record/team_faults.hpp"

namespace gpumuster {

void Record::describe(RankRow row) {
  components.enter(node_of(row));
  components.enter(gpu_of(row));
  std::swap(ranks.at(row.rank), row);
  blame(row.rank, outcome_of(row), row.phase);
}

void Record::add(Measured more) {
  for (ResultRow& row : more.results) {
    invariant(row.first_sample + row.sample_count <= std::ssize(more.samples),
              "a result comes with all its samples");
    const CaseRow& its_case = cases.at(row.case_row);
    const auto number_of = [&](int named, int rank) {
      if (named >= 0) {
        return components.enter(more.components.at(named));
      }
      return rank < 0 ? -1 : components.enter(component_in(its_case, ranks.at(rank)));
    };
    row.component = number_of(row.component, row.rank);
    row.peer = number_of(row.peer, row.partner);
    row.first_sample += std::ssize(spooled.samples);
    if (is_finding(row.status)) {
      findings.emplace(results.size(), row);
    }
    // The audit's figures are wrong on purpose.
    if (is_finding(row.status) && row.team < 0 && its_case.role != Role::audit) {
      blame(row.rank, outcome_of(row), title_of(its_case));
    }
    if (row.team >= 0 && (row.status == Status::ok || row.status == Status::wrong)) {
      run_by_a_team.insert(row.case_row);
    }
    results.push_back({row.median, row.answer, row.rank, row.case_row, row.component, row.peer,
                       row.team, static_cast<std::uint8_t>(row.attempt), row.status, row.cache});
  }
  for (const EvidenceRow& reading : more.evidence) {
    EvidenceRow& highest = highest_readings[reading.rank];
    EvidenceRow::fields([&](const char* /*name*/, auto member) {
      if constexpr (std::is_same_v<decltype(member), double EvidenceRow::*>) {
        highest.*member = std::fmax(highest.*member, reading.*member);
      }
    });
  }
  spooled.results.append(more.results);
  spooled.samples.append(more.samples);
  spooled.evidence.append(more.evidence);

  if (more.observer >= 0) {
    observations_by_rank.erase(more.observer);
  }
  for (Observation& seen : more.observations) {
    for (const int component : components.enter_by_address(seen.of)) {
      seen.row.component = component;
      observations_by_rank[more.observer].push_back(seen.row);
    }
  }
}

std::vector<ObservationRow> Record::observations() const {
  std::vector<ObservationRow> rows;
  // An Xid from before the run, which has no time, must not hide the same one during it.
  std::map<std::tuple<int, std::string, std::string, std::string, bool>, std::size_t> listed;
  for (const auto& [rank, seen] : observations_by_rank) {
    for (const ObservationRow& row : seen) {
      const bool is_from_before = !row.log_line.empty() && std::isnan(row.time);
      const auto [entry, is_new] = listed.try_emplace(
          {row.component, row.part, row.cause, row.detail, is_from_before}, rows.size());
      if (is_new) {
        rows.push_back(row);
      } else if (!row.log_line.empty()) {
        rows[entry->second] = row;
      }
    }
  }
  return rows;
}

void Record::excuse(std::size_t row) {
  results.at(row).status = Status::skipped;
  excused += findings.erase(row);
}

void Record::blame(int rank, const Outcome& outcome, const std::string& phase) {
  RankRow& row = ranks.at(rank);
  if (outcome.status > row.status) {
    enter_outcome(outcome, row);
    row.phase = phase;
  }
}

bool Record::has_finding() const {
  return std::ranges::any_of(ranks, is_finding, &RankRow::status) ||
         std::ranges::any_of(nodes, is_finding, &NodeRow::status) ||
         !std::ranges::all_of(team_faults_in(*this), &TeamFaultRow::is_of_set_up);
}

std::string title_of(const CaseRow& row) {
  std::string title = row.benchmark;
  for (const std::string& part :
       {row.variant, row.impl, row.dtype, row.elements > 0 ? count_text(row.elements) : ""}) {
    title += part.empty() ? "" : " " + part;
  }
  return title;
}

}  // namespace gpumuster
