#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gpumuster {

/// The names in one of Slurm's host lists, such as "login,r[1-2]n[08-11,15]". Throws a
/// `UsageError` if it is none.
std::vector<std::string> expand_host_list(std::string_view list);

}  // namespace gpumuster
