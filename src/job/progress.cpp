#include "src/job/progress.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cmath>
#include <utility>

#include "src/base/streams.hpp"

namespace gpumuster {
namespace {

constexpr double longest_silence = 30;

double set_length_of(const Case& planned) {
  // The network's retests are planned, and seldom run.
  const bool is_retest = planned.streams && planned.streams->attempt > 1;
  return planned.stopping && !is_retest && planned.skip_reason.empty() ? planned.stopping->seconds
                                                                       : 0;
}

/// Never waits for the reader, since the deadline runs meanwhile.
void show_progress(const std::string& text) { print_to_stderr(text, 0); }

}  // namespace

std::string rough_time_text(double seconds) {
  if (seconds < 90) {
    return fmt::format("{:.0f} s", std::fmax(5 * std::round(seconds / 5), 1));
  }
  const long minutes = std::lround(seconds / 60);
  return minutes < 60 ? fmt::format("{} min", minutes)
                      : fmt::format("{} h {} min", minutes / 60, minutes % 60);
}

TimeLeft::TimeLeft(const std::vector<Case>& plan) : cases_(static_cast<int>(plan.size())) {
  for (const Case& planned : plan) {
    set_seconds_ += set_length_of(planned);
  }
}

void TimeLeft::note_finished(const Case& finished, double seconds) {
  set_seconds_ -= set_length_of(finished);
  --cases_;
  // Starting processes takes far longer than any other case, and comes first.
  if (finished.probes.empty()) {
    extra_seconds_ += std::fmax(seconds - set_length_of(finished), 0);
    ++finished_;
  }
}

double TimeLeft::seconds() const { return set_seconds_ + cases_ * extra_seconds_ / finished_; }

// mpirun gives a rank a terminal for stdout even where its own output is a file, so only stderr can
// tell.
Progress::Progress(bool speaks, const std::vector<Case>& plan, double later_seconds)
    : speaks_(speaks),
      on_terminal_(isatty(STDERR_FILENO) != 0),
      steps_(plan.size()),
      left_(plan),
      later_seconds_(later_seconds) {}

void Progress::step(const Case& next) {
  const Case* last = std::exchange(current_, &next);
  if (last != nullptr) {
    left_.note_finished(*last, now() - step_began_);
  }
  step_began_ = now();
  ++step_;
  const auto line = [&](const std::string& name) {
    return fmt::format("[{}/{}] {}, about {} left", step_, steps_, name,
                       rough_time_text(left_.seconds() + later_seconds_));
  };
  if (speaks_ && on_terminal_) {
    // The cursor stays at the line's start, so that whatever is printed next replaces it.
    show_progress("\x1b[K" + line(title_of(next.row)) + "\r");
  } else if (speaks_ && (last == nullptr || last->row.benchmark != next.row.benchmark ||
                         now() - last_line_ > longest_silence)) {
    show_progress(line(next.row.benchmark) + "\n");
    last_line_ = now();
  }
}

void Progress::cycle(int number, double seconds_left) {
  if (speaks_ && (number == 1 || now() - last_line_ > longest_silence)) {
    show_progress(
        fmt::format("[soak] cycle {}, about {} left\n", number, rough_time_text(seconds_left)));
    last_line_ = now();
  }
}

void Progress::clear() const {
  if (speaks_ && on_terminal_) {
    show_progress("\x1b[K");
  }
}

}  // namespace gpumuster
