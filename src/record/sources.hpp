#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "src/record/source_row.hpp"

namespace gpumuster {

constexpr const char* kernel_log_source_name = "kernel-log";

/// The table of sources, with one row for each component and source.
class Sources {
 public:
  /// What was read once stays read, as of a GPU that has gone since.
  void enter(const SourceRow& row);

  [[nodiscard]] std::vector<SourceRow> rows() const;
  [[nodiscard]] bool was_read(int component, const std::string& source) const;
  /// Whether that node has read the same copy of a kernel log as another, so that it is nobody's.
  [[nodiscard]] bool shares_its_log(int node) const;

 private:
  std::map<std::pair<int, std::string>, SourceRow> rows_;
  std::map<std::int64_t, std::set<int>> readers_;
};

/// As "the kernel log (Permission denied)".
std::string unread_text(const SourceRow& row);

}  // namespace gpumuster
