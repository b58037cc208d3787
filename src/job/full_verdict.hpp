// A run judges only what went wrong and what the hardware reports. Whether a part is slow is for
// gpumuster-analyze to say, so the run asks it, and both then end with one status.
#pragma once

#include <filesystem>
#include <string>

#include "src/base/errors.hpp"

namespace gpumuster {

constexpr double seconds_for_a_verdict = 120;

/// Prints the findings of the verdict on a results file, and gives the status that they and the
/// run's `own` call for. It says so where no gpumuster-analyze answers. `site` may be empty.
Exit with_verdict(Exit own, const std::filesystem::path& file, const std::string& site);

}  // namespace gpumuster
