#pragma once

#include <map>

#include "src/health/finding.hpp"

namespace gpumuster {

/// By rank, the GPUs whose answer is not that of most of their model, where all must have the same.
/// analysis/gpumuster/checks/fleet/bits.py has the same rule.
std::map<int, Symptom> odd_bit_symptoms(const Record& record);

}  // namespace gpumuster
