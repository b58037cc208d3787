#include "src/record/sources.hpp"

#include <cmath>

#include "src/rules/rules.hpp"

namespace gpumuster {

void Sources::enter(const SourceRow& row) {
  SourceRow& known = rows_.try_emplace({row.component, row.source}, row).first->second;
  if (!std::isnan(row.time) || std::isnan(known.time)) {
    known = row;
  }
  if (row.fingerprint != 0) {
    readers_[row.fingerprint].insert(row.component);
  }
}

std::vector<SourceRow> Sources::rows() const {
  std::vector<SourceRow> all;
  all.reserve(rows_.size());
  for (const auto& [key, row] : rows_) {
    SourceRow& added = all.emplace_back(row);
    if (row.fingerprint != 0 && shares_its_log(row.component)) {
      added.time = missing;
      added.why_not = rules().shared_log;
    }
  }
  return all;
}

bool Sources::was_read(int component, const std::string& source) const {
  const auto found = rows_.find({component, source});
  return found != rows_.end() && !std::isnan(found->second.time);
}

bool Sources::shares_its_log(int node) const {
  const auto found = rows_.find({node, kernel_log_source_name});
  return found != rows_.end() && found->second.fingerprint != 0 &&
         readers_.at(found->second.fingerprint).size() > 1;
}

std::string unread_text(const SourceRow& row) {
  const std::string& what = rules().evidence.at(row.source);
  return row.why_not.empty() ? what : what + " (" + row.why_not + ")";
}

}  // namespace gpumuster
