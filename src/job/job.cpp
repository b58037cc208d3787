#include "src/job/job.hpp"

#include <utility>

#include "src/cluster/agreement.hpp"

namespace gpumuster {
namespace {

std::optional<Ledger> ledger_for(const Communicator& world, std::optional<OutputFile> output) {
  if (world.rank() != 0 && world.rank() != world.size() - 1) {
    return std::nullopt;
  }
  return std::make_optional<Ledger>(world.size(), std::move(output));
}

}  // namespace

Job::Job(const Communicator& world, double deadline, std::optional<OutputFile> output)
    : world_(world),
      ledger_(ledger_for(world, std::move(output))),
      watchdog_(
          world, deadline,
          {.save_now = [this] { ledger_.value().save_at_once(); },
           .conclude = [this](const RollCall& roll) { return ledger_.value().conclude(roll); }}) {}

std::vector<int> Job::keepers() const {
  return world_.size() == 1 ? std::vector{0} : std::vector{0, world_.size() - 1};
}

void Job::begin(const std::string& phase, const Expected& rows, double extra_seconds) {
  // No rank may drop the results that it holds before both keepers have them.
  world_.barrier();
  watchdog_.begin(phase, extra_seconds);
  range_.emplace(phase);
  if (ledger_) {
    ledger_->expect(rows);
  }
}

void Job::edit(const std::function<void(Record&)>& change) {
  if (ledger_) {
    ledger_->edit(change);
  }
}

void Job::introduce(const RankRow& own) {
  for (const int keeper : keepers()) {
    for (RankRow& row : gather_values(world_, own, keeper)) {
      edit([&](Record& record) {
        std::swap(record.ranks.at(row.rank), row);
        record.blame(row.rank, {row.status, row.message}, row.phase);
      });
    }
  }
}

void Job::hold(const Measured& measured) { watchdog_.hold(gathers_ + 1, pack(measured)); }

void Job::submit(const Measured& measured) {
  hold(measured);
  ++gathers_;
  const Bytes bytes = pack(measured);
  for (const int keeper : keepers()) {
    int sender = 0;
    world_.gather(bytes, keeper, [&](std::span<const char> part) {
      ledger_.value().add(sender++, gathers_, part);
    });
  }
  if (world_.rank() == 0) {
    ledger_.value().save_if_cheap();
  }
}

void Job::save() {
  agree_on(world_, [&] {
    try {
      if (world_.rank() == 0) {
        ledger_.value().save();
      }
    } catch (const std::runtime_error& failure) {
      refuse("{}; give -o a path where there is room to write", failure.what());
    }
  });
}

Exit Job::conclude() {
  begin("writing the results");
  return from_first_rank(world_, world_.rank() == 0 ? ledger_.value().conclude() : Exit::ok);
}

}  // namespace gpumuster
