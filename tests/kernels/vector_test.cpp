// The sum, dot and scan kernels under their benchmarks' own checks, and proof that those can fail.
#include <array>
#include <cmath>

#include "src/benchmarks/reduction.hpp"
#include "src/benchmarks/scan.hpp"
#include "src/device/diagnosis.hpp"
#include "tests/kernels/devices.hpp"

namespace gpumuster {
namespace {

constexpr std::array<Index, 16> lengths{0,    1,    2,    3,    5,    643,    1024,    2047,
                                        2048, 4095, 4096, 4100, 8193, 70'001, 300'007, 1'300'021};

Outcome run(Workload& work) {
  return attempt([&] {
    for (int repeat = 0; repeat < 3; ++repeat) {
      work.enqueue();
      work.finish();
      work.check();
    }
    work.check_thoroughly();
  });
}

std::vector<Terms> terms_of(Impl impl) {
  if (is_baseline(impl)) {
    return {impl == Impl::cub ? Terms::values : Terms::products};
  }
  return {Terms::values, Terms::products};
}

template <class T>
void expect_right(Device& device, const VectorShape& shape) {
  for (const Terms terms : terms_of(shape.impl)) {
    ReductionWork<T> work(device, shape, terms);
    EXPECT_EQ(run(work).message, "") << shape.length << " elements of " << sizeof(T) << " bytes";
  }
}

/// Spoils what a sound kernel is given.
class Spoiled final : public Reduction<float> {
 public:
  enum class Way : std::uint8_t { drop_last, double_first };

  Spoiled(Device& device, Impl impl, Way way, Index length)
      : kernel_(make_reduction<float>(device, impl, terms_of(impl)[0], length)), way_(way) {}

  void enqueue(const float* x, const float* y, Index length) override {
    if (way_ == Way::double_first) {
      kernel_->enqueue(x, y, 1);
      extra_ = rounded(kernel_->wait());
    }
    kernel_->enqueue(x, y, way_ == Way::drop_last ? length - 1 : length);
  }

  Total wait() override {
    return way_ == Way::double_first ? Total(rounded(kernel_->wait()) + extra_) : kernel_->wait();
  }

 private:
  std::unique_ptr<Reduction<float>> kernel_;
  Way way_;
  double extra_ = 0;
};

using Reductions = OnDevice;

TEST_P(Reductions, AreRightAtAnyLength) {
  for (const Index length : lengths) {
    // The global index is past 2^32, as on a late rank of a large job.
    const VectorShape shape{.impl = GetParam(), .length = length, .first = (Index{1} << 33) + 7};
    expect_right<float>(device(), shape);
    expect_right<double>(device(), shape);
  }
  if (is_exact(GetParam())) {
    VectorShape wide{.impl = GetParam(), .length = 5'000'011};
    wide.values = Values::wide;
    expect_right<float>(device(), wide);
    expect_right<double>(device(), wide);
  }
}

TEST_P(Reductions, AreRightPastTwoToThe32Elements) {
  constexpr Index length = (Index{1} << 32) + 5;
  if (where_it_runs(GetParam()) == Where::host || device().free_bytes() < 9.0 * length) {
    GTEST_SKIP() << "needs a GPU with 36 GiB free";
  }
  expect_right<float>(device(), {.impl = GetParam(), .length = length});
}

TEST_P(Reductions, ADroppedOrDoubledElementIsCaught) {
  constexpr Index length = 3'000'000;
  for (const auto way : {Spoiled::Way::drop_last, Spoiled::Way::double_first}) {
    ReductionWork<float> work(device(), {.impl = GetParam(), .length = length},
                              terms_of(GetParam())[0],
                              std::make_unique<Spoiled>(device(), GetParam(), way, length));
    EXPECT_EQ(run(work).status, Status::wrong);
  }
}

TEST_P(Reductions, AnInputWithOneChangedBitIsCaught) {
  ReductionWork<float> work(device(), {.impl = GetParam(), .length = 3'000'000},
                            terms_of(GetParam())[0]);
  const float changed = std::nextafter(work.x().at(0), 2.0F);
  work.x().upload(&changed, 1);
  EXPECT_EQ(run(work).status, Status::wrong);
}

INSTANTIATE_TEST_SUITE_P(Kernels, Reductions,
                         ::testing::Values(Impl::cuda, Impl::cuda_exact, Impl::kokkos,
                                           Impl::kokkos_exact, Impl::cub, Impl::cublas),
                         impl_label);

using Scans = OnDevice;

TEST_P(Scans, AreRightAtAnyLength) {
  for (const Index length : lengths) {
    const VectorShape shape{.impl = GetParam(), .length = length, .first = (Index{1} << 33) + 7};
    ScanWork<float> floats(device(), shape);
    EXPECT_EQ(run(floats).message, "") << length;
    ScanWork<double> doubles(device(), shape);
    EXPECT_EQ(run(doubles).message, "") << length;
  }
}

TEST_P(Scans, AreRightPastTwoToThe32Elements) {
  constexpr Index length = (Index{1} << 32) + 5;
  if (where_it_runs(GetParam()) == Where::host || device().free_bytes() < 9.0 * length) {
    GTEST_SKIP() << "needs a GPU with 36 GiB free";
  }
  ScanWork<float> work(device(), {.impl = GetParam(), .length = length});
  EXPECT_EQ(run(work).message, "");
}

TEST_P(Scans, OneWrongOutputElementIsCaught) {
  ScanWork<float> work(device(), {.impl = GetParam(), .length = 100'000});
  work.enqueue();
  work.finish();
  const float changed = work.output().at(0) + 0.01F;
  work.output().upload(&changed, 1);
  EXPECT_THROW(work.check_thoroughly(), WrongResult);
}

INSTANTIATE_TEST_SUITE_P(Kernels, Scans, ::testing::Values(Impl::cuda, Impl::kokkos, Impl::cub),
                         impl_label);

}  // namespace
}  // namespace gpumuster
