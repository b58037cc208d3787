#include "src/evidence/sysfs.hpp"

#include <algorithm>
#include <cstring>
#include <fstream>
#include <sstream>

#include "src/base/status.hpp"

namespace gpumuster {

std::string first_line(const std::filesystem::path& file) {
  std::string line;
  std::getline(std::ifstream(file), line);
  return line;
}

double number_in(const std::filesystem::path& file) {
  double number = 0;
  return (std::ifstream(file) >> number) && number >= 0 ? number : missing;
}

std::string contents_of(const std::filesystem::path& file) {
  std::ostringstream contents;
  contents << std::ifstream(file).rdbuf();
  return contents.str();
}

std::string entry_in(const std::filesystem::path& file, const std::string& key) {
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    if (const std::size_t colon = line.find(':'); line.find(key) < colon) {
      const std::size_t start = line.find_first_not_of(" \t", colon + 1);
      return start == std::string::npos ? "" : line.substr(start);
    }
  }
  return "";
}

std::string driver_of(const std::filesystem::path& device) {
  std::error_code unbound;
  return read_symlink(device / "driver", unbound).filename();
}

std::vector<std::string> names_in(const std::filesystem::path& folder) {
  std::vector<std::string> names;
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator(folder, absent)) {
    names.push_back(entry.path().filename());
  }
  std::ranges::sort(names, [](const std::string& one, const std::string& other) {
    return strverscmp(one.c_str(), other.c_str()) < 0;
  });
  return names;
}

}  // namespace gpumuster
