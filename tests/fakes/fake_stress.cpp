// A GPU's fault at "sm" is wrong=SM, slow=SM, unreached=SM or misread=SM, in its f64 units; or
// all-wrong. With gaps, it is healthy and its SMs have every second number. At "overlap" and a
// node's at "host-memory" it is slow=FACTOR.
#include "tests/fakes/fake_stress.hpp"

#include "src/benchmarks/multiprocessor_work.hpp"
#include "tests/fakes/fake_device.hpp"
#include "tests/fakes/faults.hpp"

namespace gpumuster::fakes {
namespace {

class FakeMultiprocessors final : public units::Runner {
 public:
  explicit FakeMultiprocessors(std::string uuid) : uuid_(std::move(uuid)) {}

  [[nodiscard]] int multiprocessors() const override { return 132; }
  [[nodiscard]] bool has(units::Unit unit) const override { return units::kind_of(unit).is_dense; }
  [[nodiscard]] std::string left_out() const override { return {}; }
  [[nodiscard]] int shared_words() const override { return 1024; }
  void enqueue(units::Task task) override { tasks_[task.unit] = task; }

  std::vector<units::Report> reports(units::Unit unit) override {
    const units::Task task = tasks_.at(unit);
    const std::uint64_t answer = task.rounds <= 2 && !has_fault(uuid_, "sm", "all-wrong")
                                     ? units::right_answer(task, shared_words())
                                     : task.seed;
    const auto which = [&](const char* name) {
      return unit == units::Unit::f64 ? number(uuid_, "sm", name, -1) : -1;
    };
    const std::array faulty{which("wrong"), which("slow"), which("unreached"), which("misread")};
    const unsigned stride = has_fault(uuid_, "sm", "gaps") ? 2 : 1;
    std::vector<units::Report> all;
    for (unsigned sm = 0; std::cmp_less(sm, multiprocessors()); ++sm) {
      // Each has its turn at being held up, and the wrong one is wrong only once.
      const long long cycles =
          100'000 + sm + (sm == task.seed ? 900'000 : 0) + (sm == faulty[1] ? 50'000 : 0);
      all.push_back({sm == faulty[2] ? 0 : sm * stride + (sm == faulty[3] ? 1U << 20U : 0U),
                     answer ^ (sm == faulty[0] && task.seed == 4 ? 1U : 0U), 7, 7 + cycles});
    }
    return all;
  }

 private:
  std::string uuid_;
  std::map<units::Unit, units::Task> tasks_;
};

/// Work that takes as long as it is told to.
class Lasting final : public Workload {
 public:
  Lasting(Device& device, double seconds) { dynamic_cast<FakeDevice&>(device).seconds = seconds; }
  void enqueue() override {}
  void finish() override {}
  void check() override {}
  [[nodiscard]] double answer() const override { return 32; }
  [[nodiscard]] std::string note() const override { return "fake"; }
};

std::string uuid_of_fake(Device& device) { return dynamic_cast<FakeDevice&>(device).uuid; }

std::vector<Case> fake_sm_cases(const Request& /*request*/) {
  Case made = multiprocessor_case("by itself", 0.01, [](Device& device) {
    return std::make_unique<MultiprocessorWork>(
        device, std::make_unique<FakeMultiprocessors>(uuid_of_fake(device)));
  });
  made.soak = Soaking{.weight = 10};
  return {made};
}

std::vector<Case> fake_overlap_cases(const Request& /*request*/) {
  const Case alone{.row = {.impl = "cuda",
                           .variant = "products alone",
                           .operations = 1'000'000'000,
                           .operation = "flop",
                           .resource = Resource::compute},
                   .metrics = {stress_metric(Interval::device, true)},
                   .make = [](Device& device) { return std::make_unique<Lasting>(device, 1e-3); },
                   .stopping = StoppingRule::exactly(7)};
  Case beside = alone;
  beside.row.variant = "products beside copies";
  beside.row.alone_in = alone.row.variant;
  beside.make = [](Device& device) {
    return std::make_unique<Lasting>(device,
                                     1.05e-3 * number(uuid_of_fake(device), "overlap", "slow", 1));
  };
  return {alone, beside};
}

/// On the fake GPU's clock, since the host's own would be as noisy as the machine.
std::vector<Case> fake_host_memory_cases(const Request& request) {
  return {
      {.row = {.impl = "host", .variant = "NUMA node 0", .bytes = 1 << 30, .part = "NUMA node 0"},
       .metrics = {stress_metric(Interval::device, true)},
       .make =
           [](Device& device) {
             return std::make_unique<Lasting>(device,
                                              4e-3 * number(node(), "host-memory", "slow", 1));
           },
       .stopping = StoppingRule::exactly(7),
       .takes_part = request.layout.local_rank.at(request.rank) == 0}};
}

}  // namespace

std::vector<Benchmark> fake_stress_benchmarks() {
  return {{.name = "sm", .cases = fake_sm_cases, .in_check = true, .from_suite = Suite::full},
          {.name = "overlap", .cases = fake_overlap_cases, .from_suite = Suite::full},
          {.name = "host-memory", .cases = fake_host_memory_cases, .from_suite = Suite::full}};
}

}  // namespace gpumuster::fakes
