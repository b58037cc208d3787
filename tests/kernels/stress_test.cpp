// The loads that look for silent corruption: each must pass when sound, and catch one wrong bit.
#include <set>

#include "kernels/cuda/handles.hpp"
#include "src/benchmarks/background_load.hpp"
#include "src/benchmarks/product_work.hpp"
#include "src/device/diagnosis.hpp"
#include "tests/kernels/devices.hpp"

namespace gpumuster {
namespace {

using Stress = OnDevice;

std::vector<cuda::Precision> precisions_of(Device& device) {
  std::vector<cuda::Precision> present;
  for (int index = 0; index <= static_cast<int>(cuda::Precision::int8); ++index) {
    const auto precision = static_cast<cuda::Precision>(index);
    if (attempt([&] { cuda::make_matrix_product(device.stream(), precision, 256, 1024); }).status !=
        Status::skipped) {
      present.push_back(precision);
    }
  }
  return present;
}

void flip_lowest_bit(Device& device, char* byte) {
  char value = 0;
  cuda::copy(&value, byte, 1, device.stream());
  value = static_cast<char>(value ^ 1);
  cuda::copy(byte, &value, 1, device.stream());
}

TEST_P(Stress, OneCorruptElementOfAnyMatrixProductIsCaught) {
  for (const auto precision : precisions_of(device())) {
    for (const int corrupt_in : {0, 2}) {
      auto product = cuda::make_matrix_product(device().stream(), precision, 256, 1024);
      auto* byte = static_cast<char*>(product->result()) + 4000;
      ProductWork work(device().stream(), std::move(product));
      int sound = 0;
      const Outcome outcome = attempt([&] {
        for (; sound < 4; ++sound) {
          work.enqueue();
          if (sound == corrupt_in) {
            flip_lowest_bit(device(), byte);
          }
          work.check();
        }
      });
      EXPECT_EQ(outcome.status, Status::wrong);
      // A last bit in the first product shows when the second differs from it, unless nothing is
      // rounded.
      EXPECT_EQ(sound, precision == cuda::Precision::int8 ? corrupt_in : std::max(corrupt_in, 1));
    }
  }
}

TEST_P(Stress, AProductThatNeverRanIsCaught) {
  ProductWork work(device().stream(),
                   cuda::make_matrix_product(device().stream(), cuda::Precision::f32, 256, 1024));
  EXPECT_THROW(work.check(), WrongResult);
}

TEST_P(Stress, SoundProductsPassWithChangingInputsAndKeepTheFirstAnswer) {
  for (const auto precision : precisions_of(device())) {
    ProductWork work(device().stream(),
                     cuda::make_matrix_product(device().stream(), precision, 256, 1024), 2);
    std::set<double> answers;
    const Outcome outcome = attempt([&] {
      for (int product = 0; product < 7; ++product) {
        work.enqueue();
        work.check();
        answers.insert(work.answer());
      }
      work.check_thoroughly();
    });
    EXPECT_TRUE(outcome.ok()) << static_cast<int>(precision) << ": " << outcome.message;
    EXPECT_EQ(answers.size(), 1);
  }
}

TEST_P(Stress, OneCorruptProductInTheMiddleOfABurstIsCaught) {
  auto product = cuda::make_matrix_product(device().stream(), cuda::Precision::f32, 256, 1024);
  auto* byte = static_cast<char*>(product->result());
  ProductWork work(device().stream(), std::move(product));
  const auto burst = [&](int count, int corrupt) {
    for (int index = 0; index < count; ++index) {
      work.enqueue();
      if (index == corrupt) {
        flip_lowest_bit(device(), byte);
      }
    }
    return attempt([&] { work.check(); }).status;
  };
  EXPECT_EQ(burst(1, -1), Status::ok);
  EXPECT_EQ(burst(5, -1), Status::ok);
  EXPECT_EQ(burst(5, 2), Status::wrong);
}

TEST_P(Stress, AWrongResultInTheBackgroundReachesTheCaller) {
  BackgroundLoad load(
      [](cudaStream_t stream) {
        // It takes two products' hashes for the first one's, so every later product differs.
        auto work = std::make_unique<ProductWork>(
            stream, cuda::make_matrix_product(stream, cuda::Precision::f32, 256, 1024));
        work->enqueue();
        work->enqueue();
        work->check();
        return work;
      },
      1);
  load.start();
  EXPECT_THROW(load.stop(), WrongResult);
}

INSTANTIATE_TEST_SUITE_P(Kernels, Stress, ::testing::Values(Impl::cuda), impl_label);

}  // namespace
}  // namespace gpumuster
