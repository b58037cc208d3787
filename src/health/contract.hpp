// Holds one node against the site file's clauses, as analysis/gpumuster/checks/site does.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "src/health/finding.hpp"
#include "src/health/site.hpp"

namespace gpumuster {

enum class Fulfilment : std::uint8_t { met, unmet, not_checked };

std::string name_of(Fulfilment outcome);

struct Clause {
  std::string key;
  std::string wanted;
  Fulfilment outcome = Fulfilment::not_checked;
  /// What was seen, or why nothing was.
  std::string found;
};

/// Those that are about the record's one node.
std::vector<Clause> judge_clauses(const Record& record, const Site& site);

/// One for each clause that is unmet.
std::vector<Symptom> symptoms_of(const std::vector<Clause>& clauses);

}  // namespace gpumuster
