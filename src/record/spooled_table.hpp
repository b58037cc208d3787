#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "src/base/spool.hpp"

namespace gpumuster {

/// A table that only grows, and of which only the last few megabytes are in memory.
template <class Row>
class SpooledTable {
 public:
  static constexpr std::size_t piece_rows = sizeof(Row) > sizeof(double) ? 1 << 15 : 1 << 19;

  void append(std::span<const Row> rows) {
    while (!rows.empty()) {
      const auto fitting = rows.first(std::min(rows.size(), piece_rows - last_.size()));
      last_.insert(last_.end(), fitting.begin(), fitting.end());
      rows = rows.subspan(fitting.size());
      if (last_.size() == piece_rows) {
        spool_.put(pack(last_));
        last_.clear();
        ++pieces_;
      }
    }
  }

  [[nodiscard]] std::size_t size() const { return pieces_ * piece_rows + last_.size(); }
  [[nodiscard]] bool is_all_in_memory() const { return pieces_ == 0; }

  /// The rows from `first` to the end of its piece. None if `first` is the size.
  [[nodiscard]] std::vector<Row> rows_from(std::size_t first) const {
    const std::size_t piece = first / piece_rows;
    std::vector<Row> rows = piece < pieces_ ? unpack<std::vector<Row>>(spool_.get(piece)) : last_;
    rows.erase(rows.begin(), rows.begin() + static_cast<std::ptrdiff_t>(first % piece_rows));
    return rows;
  }

 private:
  Spool spool_;
  std::size_t pieces_ = 0;
  std::vector<Row> last_;
};

}  // namespace gpumuster
