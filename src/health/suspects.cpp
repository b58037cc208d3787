#include "src/health/suspects.hpp"

#include <algorithm>
#include <map>
#include <string_view>

#include "src/health/peers.hpp"

namespace gpumuster {

std::vector<Suspect> find_suspects(const Record& record, int attempt) {
  const auto counts = [&](const BriefResult& row) {
    const CaseRow& measured = record.cases[row.case_row];
    return row.status == Status::ok && row.median > 0 && measured.role == Role::work &&
           measured.where == Where::gpu && record.ranks[row.rank].shared == 0;
  };
  const auto peer_group_of = [&](const BriefResult& row) {
    return std::pair(row.case_row, std::string_view(record.ranks[row.rank].gpu_model));
  };
  std::map<std::pair<int, std::string_view>, std::vector<double>> peers;
  for (const BriefResult& row : record.results) {
    if (row.attempt == 1 && counts(row)) {
      peers[peer_group_of(row)].push_back(row.median);
    }
  }
  std::map<std::pair<int, std::string_view>, Reference> typical;
  for (const auto& [like, medians] : peers) {
    typical[like] = reference_of(
        medians,
        rules().resources.at(std::string(name_of(record.cases[like.first].resource))).limits);
  }
  std::vector<Suspect> suspects;
  for (const BriefResult& row : record.results) {
    if (row.attempt == attempt && counts(row)) {
      const Reference& usual = typical[peer_group_of(row)];
      const double bar = 1 + rules().peers.at("retest_from_share_of_warn") * usual.limits.warn;
      // Shorter work is ruled by launch latency, which is too noisy to go by.
      if (usual.seconds >= rules().peers.at("shortest_steady_seconds") &&
          row.median > bar * usual.seconds) {
        suspects.push_back({row.rank, row.case_row, row.median / usual.seconds});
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
