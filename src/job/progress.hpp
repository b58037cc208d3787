#pragma once

#include <string>
#include <vector>

#include "src/base/clock.hpp"
#include "src/timing/case.hpp"

namespace gpumuster {

/// As "40 s", "12 min" or "2 h 5 min".
std::string rough_time_text(double seconds);

/// How long the rest of a plan will take. Cases of a set length count as that, and the others as
/// those like them have taken so far.
class TimeLeft {
 public:
  explicit TimeLeft(const std::vector<Case>& plan);

  void note_finished(const Case& finished, double seconds);
  [[nodiscard]] double seconds() const;

 private:
  double set_seconds_ = 0;
  int cases_ = 0;
  /// What cases have taken beyond their set lengths. It starts from a guess.
  double extra_seconds_ = 2;
  int finished_ = 10;
};

/// On stderr: one line that changes on a terminal, and in a log a line for each benchmark, and for
/// any case that begins half a minute after the last line.
class Progress {
 public:
  /// `later_seconds` follow the plan.
  Progress(bool speaks, const std::vector<Case>& plan, double later_seconds);

  void step(const Case& next);
  /// A cycle of the soak begins.
  void cycle(int number, double seconds_left);
  void clear() const;

 private:
  bool speaks_;
  bool on_terminal_;
  std::size_t steps_;
  std::size_t step_ = 0;
  TimeLeft left_;
  double later_seconds_;
  const Case* current_ = nullptr;
  double step_began_ = now();
  double last_line_ = now();
};

}  // namespace gpumuster
