#include "src/record/record.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "src/base/fatal_error.hpp"
#include "src/base/text.hpp"
#include "src/record/team_faults.hpp"

namespace gpumuster {

namespace {

void enter_sources(Measured& more, Record& record) {
  std::vector<std::string> of_gpu;
  std::vector<std::string> of_node;
  for (auto& [of, row] : more.sources) {
    // Only ports that could carry a job's traffic are components.
    row.component =
        of.kind == ComponentKind::port ? record.components.find(of) : record.components.enter(of);
    if (row.component >= 0) {
      record.sources.enter(row);
    }
    if (std::isnan(row.time) && of.kind != ComponentKind::port) {
      (of.kind == ComponentKind::gpu ? of_gpu : of_node).push_back(unread_text(row));
    }
  }
  if (!more.sources.empty() && more.observer >= 0 && more.observer < std::ssize(record.ranks)) {
    record.ranks[more.observer].unread = fmt::format("{}", fmt::join(of_gpu, "; "));
    record.ranks[more.observer].unread_of_node = fmt::format("{}", fmt::join(of_node, "; "));
  }
}

bool is_from_log(const ObservationRow& row) { return row.source == "kernel log"; }

}  // namespace

void Record::describe(RankRow row) {
  parts_of_rank[row.rank] = {components.enter(node_of(row)), components.enter(gpu_of(row))};
  std::swap(ranks.at(row.rank), row);
  blame(row.rank, outcome_of(row), row.phase);
}

void Record::enter_cycle(int cycle, std::string moment) {
  if (std::exchange(soak.cycle, cycle) != cycle) {
    soak.results.clear();
  }
  soak.moment = std::move(moment);
}

void Record::add(Measured more) {
  std::size_t number = spooled.results.size();
  for (ResultRow& row : more.results) {
    invariant(row.first_sample + row.sample_count <= std::ssize(more.samples),
              "a result comes with all its samples");
    const CaseRow& its_case = cases.at(row.case_row);
    const auto number_of = [&](int named, int rank) {
      if (named >= 0) {
        return components.enter(more.components.at(named));
      }
      if (const auto known = parts_of_rank.find(rank); known != parts_of_rank.end()) {
        return its_case.where == Where::gpu ? known->second.gpu : known->second.node;
      }
      return rank < 0 ? -1 : components.enter(component_in(its_case, ranks.at(rank)));
    };
    row.component = number_of(row.component, row.rank);
    row.peer = number_of(row.peer, row.partner);
    row.first_sample += std::ssize(spooled.samples);
    row.cycle = soak.cycle;
    if (is_finding(row.status) &&
        (row.cycle == 0 || soak.with_findings.emplace(row.rank, row.case_row).second)) {
      findings.emplace(number, row);
    }
    ++number;
    if (row.cycle > 0 && row.status == Status::ok) {
      soak.started = std::fmin(soak.started, row.started);
      soak.ended = std::fmax(soak.ended, row.ended);
    }
    // The audit's figures are wrong on purpose.
    if (is_finding(row.status) && row.team < 0 && its_case.role != Role::audit) {
      blame(row.rank, outcome_of(row), title_of(its_case) + soak.moment);
    }
    if (row.team >= 0 && (row.status == Status::ok || row.status == Status::wrong)) {
      run_by_a_team.insert(row.case_row);
    }
    (row.cycle > 0 ? soak.results : results)
        .push_back({row.median, row.answer, row.rank, row.case_row, row.component, row.peer,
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
      std::vector<ObservationRow>& known = observations_by_rank[more.observer];
      // Those of no observer come again in every cycle of a soak.
      const auto is_same = [&](const ObservationRow& row) {
        return row.component == component && pack(row) == pack(seen.row);
      };
      if (more.observer >= 0 || soak.cycle == 0 || std::ranges::none_of(known, is_same)) {
        known.push_back(seen.row);
      }
    }
  }
  enter_sources(more, *this);
}

std::vector<ObservationRow> Record::observations() const {
  std::vector<ObservationRow> rows;
  // An Xid from before the run, which has no time, must not hide the same one during it.
  std::map<std::tuple<int, std::string, std::string, std::string, bool>, std::size_t> listed;
  for (const auto& [rank, seen] : observations_by_rank) {
    for (const ObservationRow& row : seen) {
      const int parent = components.rows().at(row.component).parent;
      if (is_from_log(row) && sources.shares_its_log(parent < 0 ? row.component : parent)) {
        continue;
      }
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
  // NVML's event is a bare number, where the log's line also says how grave it is.
  std::set<std::pair<int, std::string>> harmless;
  for (const ObservationRow& row : rows) {
    if (is_from_log(row) && row.cause == "harmless-xid") {
      harmless.emplace(row.component, row.detail);
    }
  }
  std::erase_if(rows, [&](const ObservationRow& row) {
    return !is_from_log(row) && harmless.contains({row.component, row.detail});
  });
  return rows;
}

void Record::excuse(std::size_t row) {
  if (row < results.size()) {
    results[row].status = Status::skipped;
  }
  findings.erase(row);
  excused.insert(row);
}

void Record::blame(int rank, const Outcome& outcome, const std::string& phase) {
  RankRow& row = ranks.at(rank);
  if (outcome.status > row.status) {
    enter_outcome(outcome, row);
    row.phase = phase;
  }
}

bool Record::has_fault() const {
  const auto is_fault = [](Status status) { return status > Status::implausible; };
  return std::ranges::any_of(ranks, is_fault, &RankRow::status) ||
         std::ranges::any_of(nodes, is_fault, &NodeRow::status) ||
         !std::ranges::all_of(team_faults_in(*this), &TeamFaultRow::is_of_set_up);
}

bool Record::leaves_something_untested() const {
  std::map<std::string, std::set<std::string_view>> tested;
  for (const RankRow& rank : ranks) {
    if (!rank.gpu_uuid.empty() && rank.status != Status::skipped) {
      tested[rank.node].insert(rank.gpu_uuid);
    }
  }
  const auto is_left_out = [&](const NodeRow& node) {
    return node.status == Status::skipped ||
           (tests_gpus &&
            std::ssize(tested[node.node]) < std::max(node.gpus_seen, node.gpus_allocated));
  };
  const auto is_lacking = [](const SourceRow& row) {
    return row.required != 0 && std::isnan(row.time);
  };
  return std::ranges::any_of(nodes, is_left_out) ||
         std::ranges::any_of(sources.rows(), is_lacking) ||
         std::ranges::count(ranks, Status::implausible, &RankRow::status) > 0;
}

std::string title_of(const CaseRow& row) {
  std::string title = row.benchmark;
  for (const std::string& part : {variant_text(row.variant), row.impl, row.dtype,
                                  row.elements > 0 ? count_text(row.elements) : ""}) {
    title += part.empty() ? "" : " " + part;
  }
  return title;
}

}  // namespace gpumuster
