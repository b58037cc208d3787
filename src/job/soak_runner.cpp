#include "src/job/soak_runner.hpp"

#include <chrono>
#include <thread>
#include <utility>

#include "src/cluster/agreement.hpp"
#include "src/job/provenance.hpp"

namespace gpumuster {
namespace {

class SoakRunner {
 public:
  SoakRunner(SoakPlan& plan, Job& job, CaseRunner& runner, ExchangeRunner* exchanges)
      : plan_(plan), job_(job), runner_(runner), exchanges_(exchanges) {
    int first_row = 0;
    job.edit([&](Record& record) {
      first_row = static_cast<int>(record.cases.size());
      for (const Case& each : plan.cases()) {
        record.cases.push_back(each.rows().at(0));
      }
      enter_libraries(record.provenance, record.cases);
    });
    first_row_ = from_first_rank(job.world(), first_row);
  }

  /// By the results themselves, so that the file shows the whole time. All ranks get the same.
  double elapsed() {
    double seconds = 0;
    job_.edit([&](const Record& record) { seconds = record.soak.seconds(); });
    return from_first_rank(job_.world(), seconds);
  }

  /// The first is always whole.
  void run_cycle(int cycle) {
    const std::vector<Case>& cases = plan_.cases();
    for (std::size_t index = 0; index < cases.size(); ++index) {
      const Case& next = cases[index];
      const double seconds = elapsed();
      // A port is judged by its rounds and retests together.
      const bool is_amid_rounds = index > 0 && cases[index - 1].streams;
      if (cycle > 1 && seconds >= plan_.seconds() && !is_amid_rounds) {
        return;
      }
      job_.enter_cycle(
          cycle, fmt::format(" (cycle {}, {} into the soak)", cycle, rough_time_text(seconds)));
      const bool ends_exchanges = index + 1 == cases.size() || !cases[index + 1].exchange;
      run(next, first_row_ + static_cast<int>(index));
      if (next.exchange && ends_exchanges) {
        exchanges_->close();
      }
    }
  }

 private:
  void run(const Case& next, int row) {
    if (!next.exchange) {
      runner_.run(next, row, 1);
      memory_freed_ = next.row.resource == Resource::memory ? now() : memory_freed_;
      return;
    }
    if (runner_.has_failed()) {
      exchanges_->leave_soak();
    }
    std::this_thread::sleep_for(
        std::chrono::duration<double>(memory_freed_ + rest_after_memory_test - now()));
    exchanges_->run(next, row);
  }

  SoakPlan& plan_;
  Job& job_;
  CaseRunner& runner_;
  ExchangeRunner* exchanges_;
  int first_row_ = 0;
  double memory_freed_ = now() - rest_after_memory_test;
};

}  // namespace

void run_soak(SoakPlan plan, Job& job, CaseRunner& runner, ExchangeRunner* exchanges,
              Progress& progress) {
  job.begin("beginning the soak");
  SoakRunner soak(plan, job, runner, exchanges);
  // A cycle that gives no sound result has no rank left to load.
  double before = -1;
  double elapsed = 0;
  for (int cycle = 1; elapsed < plan.seconds() && elapsed > before; ++cycle) {
    progress.cycle(cycle, plan.seconds() - elapsed);
    plan.time_next_cycle(elapsed);
    constexpr double readings_in_a_cycle = 60;
    runner.begin_cycle(plan.cycle_seconds() / readings_in_a_cycle);
    soak.run_cycle(cycle);
    before = std::exchange(elapsed, soak.elapsed());
  }
  if (exchanges != nullptr) {
    exchanges->close();
  }
}

}  // namespace gpumuster
