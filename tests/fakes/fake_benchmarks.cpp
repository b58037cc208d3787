#include "tests/fakes/fake_benchmarks.hpp"

#include <algorithm>
#include <csignal>

#include "src/base/clock.hpp"
#include "src/benchmarks/checks.hpp"
#include "src/cluster/communicator.hpp"
#include "tests/fakes/fake_device.hpp"
#include "tests/fakes/faults.hpp"

namespace gpumuster::fakes {
namespace {

/// Each rank's part is 1, so the global answer is the size of the team.
class Counting final : public Workload {
 public:
  Counting(FakeDevice& device, const std::string& benchmark, double seconds)
      : device_(device), fault_(fault(device.uuid, benchmark)) {
    std::this_thread::sleep_for(
        std::chrono::duration<double>(std::stod(variable("FAKE_PAUSE").value_or("0"))));
    device.seconds = seconds * number(device.uuid, benchmark, "slow", 1);
    if (fault_ == "slow" || (fault_ == "slow-once" && ++device.set_ups == 1)) {
      device.seconds *= 2;
    } else if (fault_ == "too-fast") {
      device.seconds /= 2;
    } else if (fault_ == "error-in-set-up") {
      throw std::runtime_error("the fake GPU broke");
    } else if (fault_ == "hang-in-set-up") {
      hang();
    }
  }

  void enqueue() override {
    const auto strikes = [&](const std::string& kind) {
      return fault_ == (rounds_together_ < 4 ? kind : kind + "-in-team");
    };
    answer_ = strikes("wrong") ? 0 : 1;
    if (strikes("hang")) {
      hang();
    } else if (strikes("freeze") || strikes("crash")) {
      static_cast<void>(std::raise(strikes("freeze") ? SIGSTOP : SIGKILL));
    } else if (strikes("abort")) {
      std::abort();
    } else if (strikes("segfault")) {
      static_cast<void>(std::raise(SIGSEGV));
    } else if (strikes("error")) {
      throw std::runtime_error("the fake GPU broke");
    }
  }
  void finish() override { std::this_thread::sleep_for(std::chrono::microseconds(900)); }
  void check() override { expect_near("the part", answer_, 1, 0); }
  [[nodiscard]] double answer() const override { return fault_ == "odd-bits" ? -answer_ : answer_; }

  void join(const Communicator& team) override { team_size_ = team.size(); }
  void combine(const Communicator& team) override {
    answer_ = team.sum(answer_);
    ++rounds_together_;
  }
  void check_combined() override { expect_near("the whole", answer_, team_size_, 0); }

 private:
  FakeDevice& device_;
  std::string fault_;
  double answer_ = 0;
  int team_size_ = 0;
  int rounds_together_ = 0;
};

Case counting(const std::string& name, const CaseRow& row, double seconds = 1e-3, int samples = 7) {
  Case made{.row = row,
            .metrics = distributed_metrics(),
            .make =
                [=](Device& device) {
                  return std::make_unique<Counting>(dynamic_cast<FakeDevice&>(device), name,
                                                    seconds);
                },
            .stopping = StoppingRule::exactly(samples)};
  made.row.impl = "cuda";
  made.row.dtype = "f32";
  made.row.rated = 1;
  return made;
}

/// The fault "fade" says how much longer the work takes in the last two fifths of the soak.
Soaking soaking(const std::string& name, double weight, const Request& request) {
  struct Turns {
    int count = 0;
    double began = 0;
  };
  const auto make = [name, seconds = request.soak_seconds,
                     turns = std::make_shared<Turns>()](Device& device) {
    turns->began = turns->count == 0 ? now() : turns->began;
    set_cycle(++turns->count);
    auto& fake = dynamic_cast<FakeDevice&>(device);
    const bool is_late = now() - turns->began > 0.6 * seconds;
    return std::make_unique<Counting>(fake, name,
                                      1e-3 * (is_late ? number(fake.uuid, name, "fade", 1) : 1));
  };
  return {.weight = weight, .least_seconds = 0.01, .make = make};
}

Benchmark streaming(const std::string& name, bool in_check) {
  return {.name = name,
          .cases =
              [name](const Request& request) {
                Case made = counting(name, {.bytes = 1'000'000'000, .resource = Resource::memory});
                made.traffic = Traffic::reads;
                if (name == "memory") {
                  made.soak = soaking(name, 15, request);
                }
                return std::vector{made};
              },
          .in_check = in_check};
}

std::vector<Case> compute_cases(const Request& request) {
  const bool is_of_check = request.compute_seconds > 0;
  const double seconds = is_of_check ? 1e-2 : 1e-3;
  Case made = counting("compute",
                       {.operations = static_cast<Index>(52e12 * seconds),
                        .operation = "flop",
                        .resource = Resource::compute,
                        .sustained = 1,
                        .same_bits = 1},
                       seconds, is_of_check ? 40 : 7);
  if (is_of_check) {
    made.metrics.resize(1);
  }
  made.soak = soaking("compute", 50, request);
  return {made};
}

std::vector<Case> transfer_cases(const Request& /*request*/) {
  Case made = counting("transfer", {.variant = "to-device",
                                    .bytes = 50'000'000,
                                    .resource = Resource::host_link,
                                    .rate_name = "copy to-device"});
  made.metrics.resize(1);
  made.in_turns = variable("FAKE_TURNS").has_value();
  return {made};
}

}  // namespace

std::vector<Benchmark> fake_benchmarks() {
  return {streaming("sum", true),
          streaming("dot", false),
          streaming("memory", true),
          {.name = "compute", .cases = compute_cases, .in_check = true},
          {.name = "transfer", .cases = transfer_cases, .in_check = true}};
}

}  // namespace gpumuster::fakes
