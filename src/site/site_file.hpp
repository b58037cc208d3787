// Reads the site file, as analysis/gpumuster/machine/site_file.py does.
#pragma once

#include <filesystem>

#include "src/health/site.hpp"

namespace gpumuster {

/// Throws a `UsageError` for a file that is not right in every key.
Site read_site(const std::filesystem::path& path);

}  // namespace gpumuster
