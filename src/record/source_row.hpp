#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "src/record/component_row.hpp"

namespace gpumuster {

/// Whether one source of evidence was read for a component.
struct SourceRow {
  int component = -1;
  /// A key of the rules' `evidence`.
  std::string source;
  /// Of its last reading. Missing where it was not read.
  double time = missing;
  std::string why_not;
  /// Whether the job was asked for it, so that it cannot end well without.
  int required = 0;
  /// Of a copy of a log that does not say whose it is. Else 0.
  std::int64_t fingerprint = 0;

  static void fields(auto&& visit) {
    visit("component", &SourceRow::component);
    visit("source", &SourceRow::source);
    visit("time", &SourceRow::time);
    visit("why_not", &SourceRow::why_not);
    visit("required", &SourceRow::required);
    visit("fingerprint", &SourceRow::fingerprint);
  }
};

/// A `SourceRow` on its way to the record, which has yet to number its component.
struct SourceState {
  ComponentRow of;
  SourceRow row;

  static void fields(auto&& visit) {
    visit("of", &SourceState::of);
    visit("row", &SourceState::row);
  }
};

inline SourceState source_state(ComponentRow of, std::string source, bool was_read,
                                const std::string& why_not = "") {
  return {std::move(of),
          {.source = std::move(source),
           .time = was_read ? 0 : missing,
           .why_not = was_read ? "" : why_not}};
}

}  // namespace gpumuster
