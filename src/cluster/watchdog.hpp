#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "src/base/errors.hpp"
#include "src/cluster/communicator.hpp"
#include "src/cluster/signals.hpp"
#include "src/cluster/status_poll.hpp"

namespace gpumuster {

/// A thread on every rank that ends the job when a phase outlasts the deadline, a signal comes or a
/// rank crashes. It never touches the GPU or a file, so it answers whatever its rank is stuck in.
///
/// Two ranks are collectors, which hold all results: the first, and the last as its deputy. They
/// poll the others for their status, and the deputy takes over if the first is stuck.
///
/// A rank is named only for its own fault. One that measures at the deadline has a `timeout`. One
/// that is silent is `lost`, and one that has crashed has `failed`, unless most ranks are so. One
/// that waits for others, saves or has finished is never named. A file that says that it is
/// complete is never replaced by one that does not.
class Watchdog {
 public:
  /// For a collector. The first two may block, and run on threads of their own.
  struct Actions {
    /// A signal has come, and a kill may follow within a second.
    std::function<void()> save_now;
    /// The job ends, with the status that this returns.
    std::function<Exit(const StatusPoll&)> conclude;
    /// Writing hangs, so the job ends without it.
    std::function<Exit()> give_up_writing;
  };

  Watchdog(const Communicator& world, double deadline, Actions actions);
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  Watchdog(Watchdog&&) = delete;
  Watchdog& operator=(Watchdog&&) = delete;
  /// The rank is finished, and sees to it that no collector takes its silence for a loss.
  ~Watchdog();

  /// Starts the clock again, with `extra_seconds` for work that is meant to be long.
  void begin(const std::string& phase, double extra_seconds = 0);

  /// Results that the collectors may lack, for the answer to a status poll.
  /// What it gives back stays as it is until the next call.
  const Bytes& hold(int gather, Bytes results);

  /// While this lives, the rank answers that it is saving.
  WaitingForOthers saving() { return WaitingForOthers(saving_); }

  /// The signal that has stopped or crashed some rank, as far as this one knows, or else 0.
  [[nodiscard]] int signal() const { return signal_; }

 private:
  struct Note;

  void watch(const std::stop_token& stop);
  void take(const Signal& signal);
  void read_notes();
  void run_poll();
  void open_poll();
  void renew_answers();
  void ask(int rank);
  void await_conclusion();
  [[noreturn]] void end_job(Exit status);
  [[nodiscard]] RankStatus own_status() const;
  [[nodiscard]] bool is_collector(int rank) const { return rank == 0 || rank == line_.size() - 1; }

  const Communicator& world_;
  Communicator line_;
  double deadline_;
  Actions actions_;

  mutable std::mutex mutex_;
  RankStatus status_;
  double phase_limit_;
  std::atomic<int> saving_ = 0;
  std::atomic<int> signal_ = 0;
  std::atomic<bool> finished_ = false;

  // The watchdog's thread alone uses the rest. Times are on `clock_`, which stands still while the
  // job is suspended.
  double clock_ = 0;
  int watched_phase_ = 0;
  double deadline_at_;
  double last_asked_at_ = 0;
  bool crashed_ = false;

  std::optional<StatusPoll> poll_;
  double poll_closes_at_ = 0;
  double all_asked_at_ = 0;
  /// When each rank that owes an answer was asked.
  std::map<int, double> open_questions_;
  /// The last answers of the ranks that have left.
  std::map<int, RankStatus> farewells_;
  std::future<void> early_save_;
  std::future<Exit> conclusion_;
  double conclusion_due_at_ = 0;

  std::jthread thread_;
  CrashTrap trap_;
};

}  // namespace gpumuster
