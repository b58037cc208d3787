#include "src/job/job.hpp"

#include <chrono>
#include <cstring>
#include <utility>

#include "src/base/fatal_error.hpp"
#include "src/base/streams.hpp"
#include "src/cluster/agreement.hpp"
#include "src/job/conclusion.hpp"
#include "src/job/full_verdict.hpp"
#include "src/job/set_up_faults.hpp"
#include "src/output/terminal.hpp"

namespace gpumuster {
namespace {

std::optional<Collector> collector_for(const Communicator& world) {
  if (world.rank() != 0 && world.rank() != world.size() - 1) {
    return std::nullopt;
  }
  return Collector(world.size());
}

std::string stopped_by(int signal) {
  return fmt::format("stopped by signal {} ({})", signal, strsignal(signal));
}

}  // namespace

Job::Job(const Communicator& world, double deadline, std::optional<OutputFile> output)
    : world_(world),
      collector_(collector_for(world)),
      saver_(std::move(output)),
      watchdog_(world, deadline,
                {.save_now = [this] { save_at_once(); },
                 .conclude = [this](const StatusPoll& poll) { return conclude_early(poll); },
                 .give_up_writing = [this] { return give_up_writing(); }}) {}

std::vector<int> Job::collectors() const {
  return world_.size() == 1 ? std::vector{0} : std::vector{0, world_.size() - 1};
}

void Job::claim_output(const OutputOptions& options) {
  std::string path;
  std::uint32_t id = 0;
  agree_on(world_, [&] {
    if (world_.rank() == 0) {
      edit([&](const Record& /*record*/) {
        const OutputFile file(options.path ? *options.path : default_output_path(), options.force);
        file.check_usable();
        saver_ = Saver(file);
        path = file.path();
        id = file.id();
      });
    }
  });
  path = from_first_rank(world_, path);
  id = from_first_rank(world_, id);
  if (world_.rank() != 0) {
    edit([&](const Record& /*record*/) { saver_ = Saver(OutputFile::in_place_of(id, path)); });
  }
}

void Job::begin(const std::string& phase, const ExpectedRows& rows, double extra_seconds) {
  // No rank may drop the results that it holds before both collectors have them.
  world_.barrier();
  phase_ = rows.cases > 0 ? phase + moment_ : phase;
  extra_seconds_ = extra_seconds;
  renew_deadline();
  range_.emplace(phase);
  edit([&](const Record& /*record*/) { collector_->begin_phase(rows); });
}

void Job::renew_deadline() { watchdog_.begin(phase_, extra_seconds_); }

void Job::enter_cycle(int cycle, const std::string& moment) {
  moment_ = moment;
  edit([&](Record& record) { record.enter_cycle(cycle, moment); });
}

void Job::edit(const std::function<void(Record&)>& change) {
  if (collector_) {
    const auto saving = watchdog_.saving();
    const std::scoped_lock lock(mutex_);
    change(collector_->record());
  }
}

void Job::introduce(const RankRow& own) {
  invariant(own.rank == world_.rank(), "a rank describes only itself");
  for (const int collector : collectors()) {
    std::vector<RankRow> rows = gather_values(world_, own, collector);
    edit([&](Record& record) {
      for (RankRow& row : rows) {
        record.describe(std::move(row));
      }
      excuse_set_up_faults(record);
    });
  }
}

void Job::hold(const Measured& measured) { watchdog_.hold(gathers_ + 1, pack(measured)); }

void Job::gather(const Measured& measured) {
  const Bytes& bytes = watchdog_.hold(++gathers_, pack(measured));
  for (const int collector : collectors()) {
    int senders = 0;
    world_.gather(bytes, collector, [&](std::span<const char> part) {
      edit([&](const Record& /*record*/) { collector_->add(senders++, gathers_, part); });
    });
    invariant(senders == (world_.rank() == collector ? world_.size() : 0),
              "a collector, and no other rank, gets one part from every rank");
  }
}

void Job::submit(const Measured& measured) {
  gather(measured);
  edit([&](Record& record) {
    excuse_set_up_faults(record);
    if (world_.rank() == 0) {
      note_last_words(record, false);
      saver_.save_if_cheap(record);
    }
  });
}

void Job::save() {
  agree_on(world_, [&] {
    if (world_.rank() != 0) {
      return;
    }
    edit([&](const Record& record) {
      if (is_stopped_by_set_up(record)) {
        refuse("{}", set_up_fault_in(record));
      }
      note_last_words(record, false);
      try {
        saver_.save(record, Save::interim);
      } catch (const std::runtime_error& failure) {
        refuse("{}; give -o a path where there is room to write", failure.what());
      }
    });
  });
}

Exit Job::conclude() {
  begin("writing the results");
  edit([](Record& record) { record.complete = true; });
  // The deputy knows that the run is complete before any file says so.
  world_.barrier();
  bool saved = false;
  if (world_.rank() == 0) {
    edit([&](const Record& record) {
      note_last_words(record, false);
      saved = saver_.try_to_save(record, Save::last);
    });
  }
  // Only a rank that has outlived the write comes to this barrier, so the others can still be
  // named.
  is_saved_ = saved = from_first_rank(world_, saved);
  world_.barrier();
  Exit status = Exit::cut_short;
  if (world_.rank() == 0) {
    edit([&](const Record& record) { concluded_ = status = announce(record, saved, ""); });
  }
  return from_first_rank(world_, status);
}

Exit Job::judge(Exit status, const std::string& site) {
  // Only the verdict knows whether a finding is waived.
  const bool may_be_waived = from_first_rank(world_, !site.empty());
  if ((status == Exit::finding && !may_be_waived) || status == Exit::usage) {
    return status;
  }
  begin("judging the results", {}, seconds_for_a_verdict);
  if (world_.rank() == 0 && is_saved_) {
    status = with_verdict(status, saver_.file().value().path(), site);
    edit([&](const Record& /*record*/) { concluded_ = status; });
  }
  return from_first_rank(world_, status);
}

void Job::note_last_words(const Record& record, bool saved) {
  LastWords words{.what_hangs = saved ? "writing to stdout hangs; see to what reads it"
                                      : "writing the results file hangs; check its file system",
                  .findings = findings_text(record),
                  .status = exit_status_of(record, saved && saver_.file())};
  const std::scoped_lock lock(last_words_mutex_);
  last_words_ = std::move(words);
}

void Job::save_at_once() {
  // Whoever has the record for longer is saving it already.
  if (const std::unique_lock lock(mutex_, std::chrono::milliseconds(100)); lock && !concluded_) {
    excuse_set_up_faults(collector_.value().record());
    saver_.try_to_save(collector_->record(), Save::interim);
  }
}

Exit Job::conclude_early(const StatusPoll& poll) {
  // Never unlocked: the job ends here, and the rank's own thread must not start another save.
  mutex_.lock();
  if (concluded_) {
    return *concluded_;
  }
  Record& record = collector_.value().record();
  const std::string crash = collector_->add(poll);
  excuse_set_up_faults(record);
  std::string why;
  if (!record.complete) {
    why = poll.signal != 0
              ? fmt::format("{} in {}", stopped_by(poll.signal), poll.phase)
              : fmt::format("{} outlasted the deadline of {:g} s", poll.phase, poll.deadline);
    why = crash.empty() ? why : crash;
    record.provenance.emplace_back("cut_short", why);
  }
  note_last_words(record, false);
  const bool saved = saver_.try_to_save(record, Save::last);
  return announce(record, saved, why);
}

Exit Job::announce(const Record& record, bool saved, const std::string& why_cut_short) {
  note_last_words(record, saved);
  const Exit status = print_conclusion(record, saver_, saved, why_cut_short);
  if (const int signal = watchdog_.signal(); signal != 0 && status == Exit::ok) {
    complain(stopped_by(signal) + " after the last case; the results are complete");
    return Exit::cut_short;
  }
  return status;
}

Exit Job::give_up_writing() {
  const std::scoped_lock lock(last_words_mutex_);
  complain(last_words_.what_hangs);
  print_last_findings(last_words_.findings);
  return last_words_.status;
}

}  // namespace gpumuster
