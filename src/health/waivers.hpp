// Sets aside what the site has accepted, as analysis/gpumuster/verdict/waivers.py does.
#pragma once

#include <vector>

#include "src/health/finding.hpp"
#include "src/health/site.hpp"

namespace gpumuster {

/// Gives those of a component's symptoms that count, and adds a finding to `waived` for each other.
std::vector<Symptom> without_waived(std::vector<Symptom> symptoms, const ComponentRow& component,
                                    const Site& site, std::vector<Finding>& waived);

}  // namespace gpumuster
