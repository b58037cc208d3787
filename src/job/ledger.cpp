#include "src/job/ledger.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <set>
#include <utility>

#include "src/base/clock.hpp"
#include "src/results/terminal.hpp"

namespace gpumuster {
namespace {

/// How long the watchdog waits for a save that is under way.
constexpr std::chrono::seconds longest_wait(10);

}  // namespace

Ledger::Ledger(int ranks, std::optional<OutputFile> output)
    : output_(std::move(output)), last_gather_(ranks), began_(now()) {
  for (int rank = 0; rank < ranks; ++rank) {
    record_.ranks.push_back({.rank = rank});
  }
}

void Ledger::edit(const std::function<void(Record&)>& change) {
  const std::scoped_lock lock(mutex_);
  change(record_);
}

void Ledger::expect(const Expected& rows) {
  const std::scoped_lock lock(mutex_);
  expected_ = rows;
  rows_before_phase_ = record_.measured.results.size();
}

void Ledger::add(int rank, int gather, std::span<const char> measured) {
  const std::scoped_lock lock(mutex_);
  add_unlocked(rank, gather, measured);
}

void Ledger::add_unlocked(int rank, int gather, std::span<const char> measured) {
  if (gather > last_gather_.at(rank)) {
    last_gather_[rank] = gather;
    record_.add(unpack<Measured>(measured));
  }
}

void Ledger::save() {
  const std::scoped_lock lock(mutex_);
  if (output_) {
    seconds_saving_ += seconds_of([&] { output_->save(record_); });
  }
}

bool Ledger::try_to_save() {
  const double start = now();
  std::string failure;
  try {
    if (output_) {
      output_->save(record_);
    }
  } catch (const std::exception& error) {
    failure = error.what();
    if (failure != last_failure_) {
      fmt::print(
          stderr,
          "gpumuster: {}; the last good file is kept. Free some space, or give -o another folder\n",
          failure);
    }
  }
  seconds_saving_ += now() - start;
  last_failure_ = failure;
  return failure.empty();
}

void Ledger::save_if_cheap() {
  const std::scoped_lock lock(mutex_);
  // A save takes longer as the record grows, so the next one's time is counted in advance.
  constexpr double fixed_cost_in_samples = 1e5;
  const double size = fixed_cost_in_samples + static_cast<double>(record_.measured.samples.size());
  if (seconds_saving_ + size * seconds_per_sample_ < 0.03 * (now() - began_)) {
    seconds_per_sample_ = seconds_of([&] { try_to_save(); }) / size;
  }
}

void Ledger::save_at_once() {
  if (const std::unique_lock lock(mutex_, longest_wait); lock) {
    try_to_save();
  }
}

Exit Ledger::conclude() {
  const std::scoped_lock lock(mutex_);
  record_.complete = true;
  return publish("");
}

Exit Ledger::conclude(const RollCall& roll) {
  // Never unlocked: the job ends here, and the rank's own thread must not start another save.
  if (!mutex_.try_lock_for(longest_wait)) {
    fmt::print(stderr, "gpumuster: writing the results file hangs; check its file system\n");
    return Exit::cut_short;
  }
  if (record_.complete) {
    return record_.has_finding() ? Exit::finding : Exit::ok;
  }
  for (const auto& [rank, answer] : roll.answers) {
    add_unlocked(rank, answer.gather, answer.results);
  }
  const std::vector<Culprit> culprits = culprits_of(roll);
  add_rows_for(culprits);
  return publish(roll.signal != 0 ? fmt::format("stopped by signal {} ({}) in {}", roll.signal,
                                                strsignal(roll.signal), roll.phase)
                                  : fmt::format("{} outlasted the deadline of {:g} s", roll.phase,
                                                roll.deadline));
}

void Ledger::add_rows_for(const std::vector<Culprit>& culprits) {
  std::set<std::pair<int, int>> present;
  for (const ResultRow& row : std::span(record_.measured.results).subspan(rows_before_phase_)) {
    present.emplace(row.rank, row.case_row);
  }
  for (const Culprit& culprit : culprits) {
    record_.blame(culprit.rank, culprit.outcome, culprit.phase);
    for (int row = expected_.first_case; row < expected_.first_case + expected_.cases; ++row) {
      if (!present.contains({culprit.rank, row})) {
        record_.measured.results.push_back({.rank = culprit.rank,
                                            .case_row = row,
                                            .attempt = expected_.attempt,
                                            .status = culprit.outcome.status,
                                            .message = culprit.outcome.message});
      }
    }
  }
}

Exit Ledger::publish(const std::string& why_cut_short) {
  if (!why_cut_short.empty()) {
    record_.provenance.emplace_back("cut_short", why_cut_short);
  }
  const bool saved = try_to_save();
  fmt::print("{}{}", results_table(record_), notes_text(record_));
  if (output_ && saved) {
    fmt::print("{} in {}\n", record_.complete ? "Results" : "The results so far are",
               output_->path().string());
  }
  if (!why_cut_short.empty()) {
    fmt::print("Cut short: {}\n", why_cut_short);
  }
  fmt::print("{}", findings_text(record_));
  if (record_.has_finding()) {
    return Exit::finding;
  }
  return record_.complete && saved ? Exit::ok : Exit::cut_short;
}

}  // namespace gpumuster
