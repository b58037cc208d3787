#include <algorithm>

#include "src/benchmarks/soak_plan.hpp"
#include "src/timing/exchange.hpp"
#include "src/timing/measurement.hpp"
#include "tests/unit/expect.hpp"

namespace gpumuster {
namespace {

constexpr double usual_deadline = 120;

std::vector<Case> suite_with_a_soak() {
  const auto own = [](const char* name, Resource resource, Soaking soak) {
    return Case{.row = {.benchmark = name, .resource = resource},
                .metrics = kernel_metrics(),
                .soak = std::move(soak)};
  };
  std::vector<Case> plan{own("compute", Resource::compute, {.weight = 50, .least_seconds = 2.4}),
                         own("memory", Resource::memory, {.weight = 15}),
                         {.row = {.benchmark = "sum"}, .metrics = kernel_metrics()}};
  for (const int bytes : {8, 800, 80'000}) {
    Case& added = plan.emplace_back(own("nccl", Resource::gpu_link, {.weight = 10}));
    added.row.bytes = bytes;
    added.exchange = std::make_shared<ExchangePlan>();
  }
  return plan;
}

SoakPlan soak_of(double seconds) {
  return {suite_with_a_soak(), {1, 1, 1, 1, 1, 0}, seconds, usual_deadline};
}

TEST(Soak, RepeatsTheLargestSizeThatHasRun) {
  const SoakPlan plan = soak_of(3600);
  std::vector<std::pair<std::string, std::int64_t>> cases;
  for (const Case& each : plan.cases()) {
    cases.emplace_back(each.row.benchmark, each.row.bytes);
  }
  EXPECT_EQ(cases, (decltype(cases){{"memory", 0}, {"compute", 0}, {"nccl", 800}}));
}

TEST(Soak, EndsSoonAfterItsTimeWhateverSettingUpTakes) {
  for (const double seconds : {60.0, 300.0, 14'400.0, 72 * 3600.0}) {
    for (const double overhead : {0.0, 1.0, 8.0}) {
      SoakPlan plan = soak_of(seconds);
      double elapsed = 0;
      while (elapsed < seconds) {
        plan.time_next_cycle(elapsed);
        elapsed += overhead;
        for (const Case& each : plan.cases()) {
          const double turn = each.stopping.value().seconds;
          EXPECT_LT(turn, each.exchange ? usual_deadline / 4 : 700);
          EXPECT_GE(turn, each.row.benchmark == "compute" ? 2.4 : 0);
          elapsed += turn;
        }
      }
      EXPECT_LT(elapsed, seconds + std::min(0.03 * seconds, 30.0)) << seconds << " " << overhead;
    }
  }
}

TEST(Soak, KeepsMeansThatOneHiccupDoesNotSpoil) {
  Series series{.samples = std::vector<double>(2000, 1)};
  std::fill(series.samples.begin() + 1000, series.samples.begin() + 1500, 2);
  series.samples[7] = 1e4;
  Measured measured;
  add_row({}, series, measured, 4);
  EXPECT_EQ(measured.samples, (std::vector{1.004, 1.0, 2.0, 1.0}));
}

TEST(Soak, LeavesACollectorOnlyOneCycleInMemory) {
  Record record{.ranks = {{}}, .cases = {{}}};
  for (int cycle = 1; cycle <= 100; ++cycle) {
    record.enter_cycle(cycle, "");
    record.add({.results = {{}, {.status = Status::wrong, .team = 0}}});
  }
  EXPECT_EQ(record.spooled.results.size(), 200);
  EXPECT_EQ(record.results.size() + record.soak.results.size() + record.findings.size(), 3);
}

}  // namespace
}  // namespace gpumuster
