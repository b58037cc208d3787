#include "src/job/collector.hpp"

#include <fmt/core.h>

#include <ranges>
#include <set>
#include <utility>

#include "src/base/fatal_error.hpp"

namespace gpumuster {

Collector::Collector(int ranks) : last_gather_(ranks) {
  for (int rank = 0; rank < ranks; ++rank) {
    record_.ranks.push_back({.rank = rank});
  }
}

void Collector::begin_phase(const ExpectedRows& rows) {
  invariant(rows.first_case + rows.cases <= std::ssize(record_.cases),
            "a case is in the record before it runs");
  expected_ = rows;
  rows_before_phase_ = record_.present_results().size();
}

void Collector::add(int rank, int gather, std::span<const char> measured) {
  int& last = last_gather_.at(rank);
  invariant(gather <= last + 1, "no rank is more than one gather ahead of a collector");
  if (gather > last) {
    last = gather;
    record_.add(unpack<Measured>(measured));
  }
}

std::string Collector::add(const StatusPoll& poll) {
  for (const auto& [rank, answer] : poll.answers) {
    add(rank, answer.gather, answer.results);
  }
  std::set<std::pair<int, int>> present;
  for (const BriefResult& row : record_.present_results() | std::views::drop(rows_before_phase_)) {
    present.emplace(row.rank, row.case_row);
  }
  Measured owed;
  std::string crash;
  for (const Culprit& culprit : culprits_of(poll)) {
    // There a partner's dead port can crash the library of a healthy rank.
    if (culprit.outcome.status == Status::failed && expected_.cases > 0 &&
        record_.cases.at(expected_.first_case).is_of_network_link()) {
      crash = fmt::format(
          "rank {} on {} crashed in {}, which blames no hardware; update MPI, and UCX or libfabric",
          culprit.rank, record_.ranks.at(culprit.rank).node, culprit.phase);
      continue;
    }
    record_.blame(culprit.rank, culprit.outcome, culprit.phase);
    for (int row = expected_.first_case; row < expected_.first_case + expected_.cases; ++row) {
      if (!present.contains({culprit.rank, row})) {
        owed.results.push_back({.rank = culprit.rank,
                                .case_row = row,
                                .attempt = expected_.attempt,
                                .status = culprit.outcome.status,
                                .message = culprit.outcome.message,
                                .cuda_error = culprit.outcome.cuda_error});
      }
    }
  }
  record_.add(std::move(owed));
  return crash;
}

}  // namespace gpumuster
