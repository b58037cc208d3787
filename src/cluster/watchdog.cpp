#include "src/cluster/watchdog.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <utility>

#include "src/base/clock.hpp"
#include "src/base/fatal_error.hpp"
#include "src/base/streams.hpp"
#include "src/cluster/mpi_session.hpp"

namespace gpumuster {
namespace {

using namespace std::chrono_literals;

/// A rank is silent once a question has been open this long: the shorter time after a signal.
constexpr double shortest_silence = 2;
constexpr double longest_silence = 10;
/// How long a rank waits for word from a collector, before it ends the job itself.
constexpr double patience = 60;
/// How long a finished rank stays to answer, for the others to finish too.
constexpr double longest_stay = 3;

/// What writing may take on top of the deadline.
double longest_write(double deadline) { return std::clamp(deadline, 20.0, 60.0); }

}  // namespace

struct Watchdog::Note {
  enum class Kind : std::uint8_t { question, answer, farewell, signal, end };
  Kind kind = Kind::question;
  /// The asker's phase number, which the answer repeats; the signal; or the exit status.
  int number = 0;
  RankStatus status;

  static void fields(auto&& visit) {
    visit("kind", &Note::kind);
    visit("number", &Note::number);
    visit("status", &Note::status);
  }
};

Watchdog::Watchdog(const Communicator& world, double deadline, Actions actions)
    : world_(world),
      line_(Communicator::world(deadline)),
      deadline_(deadline),
      actions_(std::move(actions)),
      status_{.phase = "starting"},
      phase_limit_(deadline),
      deadline_at_(deadline),
      thread_([this](const std::stop_token& stop) {
        try {
          watch(stop);
        } catch (const FatalError& error) {
          complain(error.message);
          abort_job(error.status);
        } catch (const std::exception& error) {
          complain(error.what());
          abort_job(Exit::cut_short);
        }
      }) {}

Watchdog::~Watchdog() {
  finished_ = true;
  try {
    const bool all_finished = line_.barrier_within(longest_stay);
    thread_.request_stop();
    thread_.join();
    if (!all_finished) {
      for (const int collector : {0, line_.size() - 1}) {
        line_.post(pack(Note{Note::Kind::farewell, 0, own_status()}), collector);
      }
    }
  } catch (...) {
    complain("MPI has failed as the job ended");
  }
}

void Watchdog::begin(const std::string& phase, double extra_seconds) {
  invariant(!finished_, "a finished rank begins no phase");
  const std::scoped_lock lock(mutex_);
  status_.phase = phase;
  phase_limit_ = deadline_ + extra_seconds;
  ++status_.phase_number;
}

const Bytes& Watchdog::hold(int gather, Bytes results) {
  const std::scoped_lock lock(mutex_);
  invariant(gather == status_.gather || gather == status_.gather + 1,
            "a rank holds its results until the next gather, and skips none");
  status_.gather = gather;
  status_.results = std::move(results);
  return status_.results;
}

RankStatus Watchdog::own_status() const {
  const std::scoped_lock lock(mutex_);
  RankStatus status = status_;
  if (conclusion_.valid()) {
    status.state = RankState::concluding;
  } else if (finished_) {
    status.state = RankState::finished;
  } else if (saving_ > 0) {
    status.state = RankState::saving;
  } else if (world_.is_waiting()) {
    status.state = RankState::waiting;
  }
  return status;
}

void Watchdog::watch(const std::stop_token& stop) {
  for (double last = now(); !stop.stop_requested() || conclusion_.valid();) {
    if (const auto signal = wait_for_signal()) {
      take(*signal);
    }
    clock_ += std::min(now() - last, 0.5);
    last = now();
    if (const std::scoped_lock lock(mutex_);
        watched_phase_ != status_.phase_number && signal_ == 0 && !conclusion_.valid()) {
      watched_phase_ = status_.phase_number;
      deadline_at_ = clock_ + phase_limit_;
      poll_.reset();
    }
    read_notes();
    if (conclusion_.valid()) {
      await_conclusion();
    } else if (finished_) {
      if (crashed_) {
        complain("a rank crashed as the job ended");
        abort_job(Exit::cut_short);
      }
    } else if (is_collector(line_.rank())) {
      run_poll();
    } else if (clock_ > std::max(deadline_at_, last_asked_at_) + patience) {
      complain("neither the first rank nor the last answers");
      abort_job(Exit::finding);
    }
  }
}

void Watchdog::take(const Signal& signal) {
  if (signal.is_crash) {
    const std::scoped_lock lock(mutex_);
    status_.crash = signal.number;
    crashed_ = true;
  }
  if (signal_ == 0) {
    signal_ = signal.number;
    for (const int collector : {0, line_.size() - 1}) {
      line_.post(pack(Note{Note::Kind::signal, signal_}), collector);
    }
  }
}

void Watchdog::read_notes() {
  while (const auto message = line_.poll()) {
    auto note = unpack<Note>(message->bytes);
    if (note.kind == Note::Kind::question) {
      invariant(is_collector(message->source), "only a collector polls the ranks");
      last_asked_at_ = clock_;
      line_.post(pack(Note{Note::Kind::answer, note.number, own_status()}), message->source);
    } else if (note.kind == Note::Kind::farewell) {
      invariant(note.status.state == RankState::finished, "only a finished rank leaves");
      farewells_[message->source] = std::move(note.status);
    } else if (note.kind == Note::Kind::signal) {
      signal_ = note.number;
    } else if (note.kind == Note::Kind::end) {
      invariant(is_collector(message->source), "only a collector ends the job");
      // Slurm would wait out its KillWait for a rank that takes SIGTERM as a reason to save. The
      // pause lets the collector's abort reach the launcher first.
      std::this_thread::sleep_for(300ms);
      std::_Exit(note.number);
    } else if (poll_ && note.number == watched_phase_) {
      open_questions_.erase(message->source);
      poll_->answers[message->source] = std::move(note.status);
    }
  }
}

void Watchdog::ask(int rank) {
  if (rank != line_.rank() && !farewells_.contains(rank) &&
      open_questions_.emplace(rank, clock_).second) {
    line_.post(pack(Note{Note::Kind::question, watched_phase_}), rank);
  }
}

void Watchdog::open_poll() {
  const RankStatus own = own_status();
  poll_ = StatusPoll{.signal = signal_,
                     .deadline = deadline_,
                     .ranks = line_.size(),
                     .phase = own.phase,
                     .phase_number = own.phase_number};
  poll_closes_at_ = signal_ != 0 ? clock_ : deadline_at_;
  open_questions_.clear();
  all_asked_at_ = -patience;
  if (signal_ != 0 && line_.rank() == 0 && !crashed_) {
    early_save_ = std::async(std::launch::async, actions_.save_now);
  }
}

void Watchdog::renew_answers() {
  // Being asked tells a rank that a collector lives, however long the writing takes.
  if (clock_ - all_asked_at_ >= patience / 3) {
    all_asked_at_ = clock_;
    for (int rank = 0; rank < line_.size(); ++rank) {
      ask(rank);
    }
  }
  // A rank that is merely late may still finish, and the other collector may yet freeze.
  for (const auto& [rank, answer] : poll_->answers) {
    if (is_collector(rank) || (signal_ == 0 && answer.state != RankState::waiting)) {
      ask(rank);
    }
  }
  for (const auto& [rank, farewell] : farewells_) {
    open_questions_.erase(rank);
    poll_->answers[rank] = farewell;
  }
  poll_->answers[line_.rank()] = own_status();
}

void Watchdog::run_poll() {
  const double silence = signal_ != 0
                             ? shortest_silence
                             : std::clamp(deadline_ / 4, shortest_silence, longest_silence);
  if (poll_ ? poll_->signal == 0 && signal_ != 0
            : signal_ != 0 || deadline_at_ - clock_ < std::min(deadline_ / 4, silence)) {
    open_poll();
  }
  if (!poll_) {
    return;
  }
  renew_answers();

  bool awaits_answer = false;
  for (const auto& [rank, asked_at] : open_questions_) {
    if (clock_ - asked_at >= silence) {
      poll_->answers.erase(rank);
    } else if (!poll_->answers.contains(rank)) {
      awaits_answer = true;
    }
  }
  if (signal_ == 0 && is_anyone_saving(*poll_)) {
    if (clock_ < deadline_at_ + longest_write(deadline_)) {
      // The others wait for it, and need a moment to go on afterwards.
      poll_closes_at_ = std::max(poll_closes_at_, clock_ + shortest_silence);
    } else if (saving_ > 0 && line_.rank() == 0) {
      end_job(actions_.give_up_writing());
    }
  }
  if (clock_ < poll_closes_at_ || awaits_answer || rank_to_conclude(*poll_) != line_.rank()) {
    return;
  }
  invariant(signal_ != 0 || clock_ >= deadline_at_, "only a signal ends a job before its deadline");
  // A crashed thread may hold a lock that the conclusion needs.
  conclusion_due_at_ = clock_ + (crashed_ ? longest_silence : longest_write(deadline_));
  conclusion_ = std::async(std::launch::async, actions_.conclude, *poll_);
}

void Watchdog::await_conclusion() {
  if (conclusion_.wait_for(0s) == std::future_status::ready) {
    end_job(conclusion_.get());
  }
  if (clock_ > conclusion_due_at_) {
    end_job(actions_.give_up_writing());
  }
  renew_answers();
}

void Watchdog::end_job(Exit status) {
  const Bytes note = pack(Note{Note::Kind::end, static_cast<int>(status)});
  // The other collector first, so that it never sees ranks go without knowing why.
  for (int step = 0; step < line_.size(); ++step) {
    line_.post(note, line_.rank() == 0 ? line_.size() - 1 - step : step);
  }
  abort_job(status);
}

}  // namespace gpumuster
