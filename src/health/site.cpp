#include "src/health/site.hpp"

#include <fnmatch.h>

#include <algorithm>

namespace gpumuster {

bool matches(const std::string& value, const std::vector<std::string>& patterns) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return fnmatch(pattern.c_str(), value.c_str(), FNM_CASEFOLD | FNM_NOESCAPE) == 0;
  });
}

}  // namespace gpumuster
