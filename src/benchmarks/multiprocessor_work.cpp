#include "src/benchmarks/multiprocessor_work.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "src/base/statistics.hpp"
#include "src/base/text.hpp"
#include "src/device/diagnosis.hpp"

namespace gpumuster {
namespace {

std::string part_text(units::Unit unit, const std::vector<int>& multiprocessors) {
  return fmt::format("the {} of SM {}", units::kind_of(unit).name, ranges_text(multiprocessors));
}

}  // namespace

MultiprocessorWork::MultiprocessorWork(Device& device, std::unique_ptr<units::Runner> runner,
                                       std::unique_ptr<TaskSurroundings> surroundings)
    : device_(device), runner_(std::move(runner)), surroundings_(std::move(surroundings)) {
  for (std::size_t index = 0; index < units::kinds.size(); ++index) {
    if (const auto unit = static_cast<units::Unit>(index); runner_->has(unit)) {
      units_.push_back(unit);
    }
  }
}

void MultiprocessorWork::enqueue() {
  ++seed_;
  for (std::size_t task = 0; task < units_.size(); ++task) {
    if (surroundings_) {
      surroundings_->enqueue_before(task);
    }
    runner_->enqueue({units_[task], seed_, units::kind_of(units_[task]).rounds});
  }
}

void MultiprocessorWork::check() {
  for (const units::Unit unit : units_) {
    const std::vector<units::Report> reports = runner_->reports(unit);
    agreed_answer(unit, reports);
    for (const units::Report& report : reports) {
      const long long cycles = report.last_cycle - report.first_cycle;
      long long& fewest =
          fewest_cycles_[unit].try_emplace(report.multiprocessor, cycles).first->second;
      fewest = std::min(fewest, cycles);
    }
  }
  if (surroundings_) {
    surroundings_->check();
  }
}

std::uint64_t MultiprocessorWork::agreed_answer(units::Unit unit,
                                                const std::vector<units::Report>& reports) {
  std::map<std::uint64_t, std::size_t> votes;
  for (const units::Report& report : reports) {
    // Their numbers may have gaps, but no GPU has nearly so many.
    if (constexpr unsigned most = 1024; report.multiprocessor >= most) {
      throw WrongResult(fmt::format("an SM read its own number as {}, in sample {}",
                                    report.multiprocessor, seed_));
    }
    ++votes[report.answer];
  }
  const auto [answer, count] =
      *std::ranges::max_element(votes, {}, &decltype(votes)::value_type::second);
  if (count == reports.size()) {
    return answer;
  }
  std::vector<int> odd;
  for (const units::Report& report : reports) {
    if (report.answer != answer || 2 * count <= reports.size()) {
      odd.push_back(static_cast<int>(report.multiprocessor));
    }
  }
  std::ranges::sort(odd);
  odd.erase(std::ranges::unique(odd).begin(), odd.end());
  wrong_.push_back({.part = part_text(unit, odd),
                    .cause = "wrong-sm",
                    .value = static_cast<double>(odd.front()),
                    .source = "sm"});
  throw WrongResult(fmt::format(
      "{} gave another answer than {}, in sample {}: silent data corruption", wrong_.back().part,
      2 * count > reports.size() ? fmt::format("{} others", count) : "each other", seed_));
}

/// Multiprocessors that all agree can all be wrong, or all have done nothing.
void MultiprocessorWork::check_thoroughly() {
  for (const units::Unit unit : units_) {
    const units::Task task{unit, ++seed_, 2};
    runner_->enqueue(task);
    const std::uint64_t found = agreed_answer(unit, runner_->reports(unit));
    if (!units::kind_of(unit).is_dense) {
      runner_->enqueue({unit, ++seed_, task.rounds});
      if (agreed_answer(unit, runner_->reports(unit)) == found) {
        throw WrongResult(fmt::format("the {} of every SM gave {:#x}, whatever the inputs",
                                      units::kind_of(unit).name, found));
      }
      continue;
    }
    const std::uint64_t right = units::right_answer(task, runner_->shared_words());
    if (std::max(found, right) - std::min(found, right) > units::tolerance_of(task)) {
      throw WrongResult(fmt::format("the {} of every SM gave {:#x}, and the host {:#x}",
                                    units::kind_of(unit).name, found, right));
    }
  }
}

double MultiprocessorWork::answer() const {
  std::size_t reached = runner_->multiprocessors();
  for (const auto& [unit, cycles] : fewest_cycles_) {
    reached = std::min(reached, cycles.size());
  }
  return static_cast<double>(reached);
}

std::string MultiprocessorWork::note() const {
  const std::string left_out = runner_->left_out();
  return left_out.empty() ? "" : "not tested: " + left_out;
}

std::vector<ObservationRow> MultiprocessorWork::observations() const {
  // Healthy ones differ by a third of a percent.
  constexpr double least_percent_to_record = 2;
  std::vector<ObservationRow> seen = wrong_;
  for (const auto& [unit, of_each] : fewest_cycles_) {
    // The others wait for memory, which is nearer to some multiprocessors.
    if (!units::kind_of(unit).is_dense) {
      continue;
    }
    std::vector<double> cycles;
    for (const auto& [multiprocessor, fewest] : of_each) {
      cycles.push_back(static_cast<double>(fewest));
    }
    const double usual = median(cycles);
    std::vector<int> slow;
    double most_percent = 0;
    for (const auto& [multiprocessor, fewest] : of_each) {
      if (const double percent = 100 * (static_cast<double>(fewest) / usual - 1);
          percent >= least_percent_to_record) {
        slow.push_back(static_cast<int>(multiprocessor));
        most_percent = std::max(most_percent, percent);
      }
    }
    if (!slow.empty() && wrong_.empty()) {
      seen.push_back({.part = part_text(unit, slow),
                      .cause = "slow-sm",
                      .value = most_percent,
                      .source = "sm"});
    }
  }
  if (answer() < runner_->multiprocessors() && wrong_.empty()) {
    seen.push_back({.cause = "unreached-sm",
                    .value = answer(),
                    .reference = static_cast<double>(runner_->multiprocessors()),
                    .source = "sm"});
  }
  return seen;
}

Case multiprocessor_case(const std::string& variant, double seconds,
                         std::function<std::unique_ptr<Workload>(Device&)> make) {
  return {.row = {.impl = "cuda", .variant = variant, .resource = Resource::compute, .revision = 2},
          .metrics = {stress_metric(Interval::total)},
          .make = std::move(make),
          .stopping = StoppingRule::lasting(seconds)};
}

}  // namespace gpumuster
