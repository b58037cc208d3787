#pragma once

#include <string>
#include <vector>

#include "src/record/record.hpp"

namespace gpumuster {

/// The libraries that this build holds, with their versions.
Provenance library_versions();

/// Those, and how, when and where the program was started.
Provenance provenance_of(const std::vector<std::string>& arguments);

/// Gives each case that times one of those libraries its version.
void enter_libraries(const Provenance& versions, std::vector<CaseRow>& cases);

/// The words as a shell would need them.
std::string shell_quoted(const std::vector<std::string>& words);

}  // namespace gpumuster
