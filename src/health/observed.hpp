#pragma once

#include <map>
#include <vector>

#include "src/health/finding.hpp"

namespace gpumuster {

/// The rule's words for that observation.
std::string phrase_of(const ObservationRow& row);

/// What the record's observations mean, by component, in the causes' order of precedence.
std::map<int, std::vector<Symptom>> observed_symptoms(const Record& record);

bool has_failing_observation(const Record& record);

}  // namespace gpumuster
