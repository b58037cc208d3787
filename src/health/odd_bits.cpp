#include "src/health/odd_bits.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "src/health/observed.hpp"

namespace gpumuster {

std::map<int, Symptom> odd_bit_symptoms(const Record& record) {
  using Likeness = std::tuple<std::string, std::string, double>;
  std::map<Likeness, std::map<double, std::set<int>>> ranks_by_answer;
  for (const BriefResult& row : record.results) {
    const CaseRow& measured = record.cases.at(row.case_row);
    const RankRow& gpu = record.ranks.at(row.rank);
    if (measured.same_bits != 0 && row.status == Status::ok && !std::isnan(row.answer)) {
      ranks_by_answer[{title_of(measured), gpu.gpu_model, std::fmax(gpu.multiprocessors, 0)}]
                     [row.answer]
                         .insert(row.rank);
    }
  }
  std::map<int, Symptom> symptoms;
  for (const auto& [likeness, answers] : ranks_by_answer) {
    std::set<int> all;
    std::set<int> most;
    for (const auto& [answer, ranks] : answers) {
      all.insert(ranks.begin(), ranks.end());
      most = ranks.size() > most.size() ? ranks : most;
    }
    const ObservationRow seen{.cause = "odd-bits",
                              .value = static_cast<double>(most.size()),
                              .detail = std::get<0>(likeness)};
    for (const int rank : all) {
      if (2 * most.size() <= all.size()) {
        symptoms.try_emplace(
            rank, Symptom{Verdict::inconclusive, "undecided-bits",
                          "other bits in " + seen.detail +
                              " than another GPU of its model, and no answer has a majority"});
      } else if (!most.contains(rank)) {
        symptoms.try_emplace(
            rank, Symptom{rules().causes.at(seen.cause).verdict, seen.cause, phrase_of(seen)});
      }
    }
  }
  return symptoms;
}

}  // namespace gpumuster
