// Each task of the SM test must pass when sound, and reach every SM. tests/injection corrupts them.
#include "kernels/cuda/handles.hpp"
#include "kernels/cuda/sm/runner.hpp"
#include "src/benchmarks/multiprocessor_work.hpp"
#include "src/device/diagnosis.hpp"
#include "tests/kernels/devices.hpp"

namespace gpumuster {
namespace {

/// A test for each task, since one that crashes takes the context with it.
class Task : public ::testing::TestWithParam<int> {
 protected:
  void SetUp() override {
    if (device_for(Impl::cuda) == nullptr) {
      GTEST_SKIP() << "needs a GPU";
    }
    if (!runner()->has(unit())) {
      GTEST_SKIP() << "needs another GPU";
    }
  }

  static Device& device() { return *device_for(Impl::cuda); }
  static units::Unit unit() { return static_cast<units::Unit>(GetParam()); }

  static std::unique_ptr<units::Runner> runner() {
    const std::vector<cuda::UnitKernel> kernels = cuda::unit_kernels();
    const auto own = std::ranges::find(kernels, unit(), &cuda::UnitKernel::unit);
    return cuda::make_unit_runner(device().stream(), {kernels.at(own - kernels.begin())});
  }
};

/// A few rounds only, so that racecheck can run it too.
TEST_P(Task, PassesTheThoroughCheck) {
  MultiprocessorWork work(device(), runner());
  EXPECT_EQ(attempt([&] { work.check_thoroughly(); }).message, "");
}

TEST_P(Task, EveryMultiprocessorIsReachedAndAgrees) {
  MultiprocessorWork sound(device(), runner());
  const Outcome outcome = attempt([&] {
    for (int sample = 0; sample < 20; ++sample) {
      sound.enqueue();
      sound.check();
    }
  });
  EXPECT_EQ(outcome.message, "");
  EXPECT_EQ(sound.answer(), cuda::device_attribute(cudaDevAttrMultiProcessorCount));
}

INSTANTIATE_TEST_SUITE_P(Kernels, Task, ::testing::Range(0, int{units::kinds.size()}));

}  // namespace
}  // namespace gpumuster
