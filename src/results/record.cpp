#include "src/results/record.hpp"

#include <algorithm>

#include "src/base/text.hpp"

namespace gpumuster {

void Record::add(Measured more) {
  for (ResultRow& row : more.results) {
    row.first_sample += std::ssize(measured.samples);
    if (is_finding(row.status)) {
      blame(row.rank, {row.status, row.message}, title_of(cases.at(row.case_row)));
    }
    measured.results.push_back(std::move(row));
  }
  measured.samples.insert(measured.samples.end(), more.samples.begin(), more.samples.end());
  measured.evidence.insert(measured.evidence.end(), more.evidence.begin(), more.evidence.end());
}

void Record::blame(int rank, const Outcome& outcome, const std::string& phase) {
  RankRow& row = ranks.at(rank);
  if (outcome.status > row.status) {
    row.status = outcome.status;
    row.message = outcome.message;
    row.phase = phase;
  }
}

bool Record::has_finding() const {
  return std::ranges::any_of(ranks, is_finding, &RankRow::status) ||
         std::ranges::any_of(nodes, is_finding, &NodeRow::status);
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
