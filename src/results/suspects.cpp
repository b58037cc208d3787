#include "src/results/suspects.hpp"

#include <algorithm>
#include <map>
#include <string_view>

#include "src/timing/statistics.hpp"

namespace gpumuster {

std::vector<Suspect> find_suspects(const Record& record, int attempt) {
  constexpr double bar = 1.03;
  // Shorter work is ruled by launch latency, which is too noisy to go by.
  constexpr double shortest_seconds = 100e-6;

  const auto counts = [&](const ResultRow& row) {
    const CaseRow& measured = record.cases[row.case_row];
    return row.status == Status::ok && measured.role == Role::work &&
           measured.where == Where::gpu && record.ranks[row.rank].shared == 0;
  };
  const auto like_of = [&](const ResultRow& row) {
    return std::pair(row.case_row, std::string_view(record.ranks[row.rank].gpu_model));
  };
  std::map<std::pair<int, std::string_view>, std::vector<double>> peers;
  for (const ResultRow& row : record.measured.results) {
    if (row.attempt == 1 && counts(row)) {
      peers[like_of(row)].push_back(row.median);
    }
  }
  std::map<std::pair<int, std::string_view>, double> typical;
  for (const auto& [like, medians] : peers) {
    typical[like] = medians.size() == 2 ? std::ranges::min(medians) : median(medians);
  }
  std::vector<Suspect> suspects;
  for (const ResultRow& row : record.measured.results) {
    if (row.attempt == attempt && counts(row)) {
      if (const double usual = typical[like_of(row)];
          usual >= shortest_seconds && row.median > bar * usual) {
        suspects.push_back({row.rank, row.case_row, row.median / usual});
      }
    }
  }
  return suspects;
}

std::vector<Suspect> confirmed_suspects(const Record& record) {
  std::map<std::pair<int, int>, double> first;
  for (const Suspect& suspect : find_suspects(record, 1)) {
    first[{suspect.rank, suspect.case_row}] = suspect.ratio;
  }
  std::vector<Suspect> confirmed;
  for (const Suspect& suspect : find_suspects(record, 2)) {
    if (const auto before = first.find({suspect.rank, suspect.case_row}); before != first.end()) {
      confirmed.push_back(
          {suspect.rank, suspect.case_row, std::min(before->second, suspect.ratio)});
    }
  }
  return confirmed;
}

}  // namespace gpumuster
