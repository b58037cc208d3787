// Reads the small files of /sys and /proc. What is absent or forbidden is empty or `missing`.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace gpumuster {

std::string first_line(const std::filesystem::path& file);
std::string contents_of(const std::filesystem::path& file);

/// The number that the file begins with, unless it is negative.
double number_in(const std::filesystem::path& file);

/// What follows the colon on the first line that holds `key` before its colon.
std::string entry_in(const std::filesystem::path& file, const std::string& key);

constexpr const char* nvidia_vendor = "0x10de";

/// The name of the driver that has a PCI device. Empty for none.
std::string driver_of(const std::filesystem::path& device);

/// With mlx5_2 before mlx5_10.
std::vector<std::string> names_in(const std::filesystem::path& folder);

}  // namespace gpumuster
