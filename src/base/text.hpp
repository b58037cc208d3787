// Numbers and lists as people read them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace gpumuster {

/// "2^20" for a power of two from 2^10 on, else the digits.
std::string count_text(std::int64_t count);
std::string seconds_text(double seconds);
std::string bytes_text(double bytes);

/// Ascending numbers as "0-3,7".
std::string ranges_text(const std::vector<int>& numbers);

/// A case's variant in the field's words. The file keeps the name that earlier runs know it by.
std::string variant_text(std::string variant);

/// With control characters replaced, so that a host's name cannot steer the terminal.
std::string printable(std::string text);

/// Columns padded to their widest cell. `alignment` has an 'l' or an 'r' for each.
std::string table_text(const std::vector<std::vector<std::string>>& rows,
                       const std::string& alignment);

}  // namespace gpumuster
