#pragma once

#include <cmath>

#include "src/base/clock.hpp"
#include "src/record/source_row.hpp"

namespace gpumuster {

/// How much an error counter has grown since it was first read. Old counts say nothing.
class Growth {
 public:
  Growth() = default;
  explicit Growth(double count) : last_(count) {}

  /// A counter that was cleared or has wrapped goes on from its new value.
  void update(double count, double time) {
    if (count > last_) {
      grown_ += count - last_;
      time_ = time;
    }
    was_read_twice_ = was_read_twice_ || (is_known() && !std::isnan(count));
    last_ = std::isnan(count) ? last_ : count;
    seconds_ = now() - began_;
  }

  [[nodiscard]] bool is_known() const { return !std::isnan(last_); }
  [[nodiscard]] bool has_grown() const { return grown_ > 0; }

  /// A counter says nothing before its second reading.
  [[nodiscard]] SourceState state(ComponentRow of, std::string source) const {
    return source_state(std::move(of), std::move(source), was_read_twice_,
                        is_known() ? "the run ended before a second reading" : "");
  }

  /// `row` with the growth, and the time that it took.
  [[nodiscard]] ObservationRow in(ObservationRow row) const {
    row.value = grown_;
    row.time = time_;
    row.seconds = seconds_;
    return row;
  }

 private:
  double last_ = missing;
  bool was_read_twice_ = false;
  double grown_ = 0;
  double time_ = missing;
  double seconds_ = 0;
  double began_ = now();
};

}  // namespace gpumuster
