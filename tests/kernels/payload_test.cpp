// The kernels of work between GPUs, against the host's values.
#include "kernels/cuda/payload.hpp"

#include <vector>

#include "kernels/cuda/handles.hpp"
#include "kernels/cuda/resident_reduction.hpp"
#include "src/base/clock.hpp"
#include "src/device/link_device.hpp"
#include "src/device/prober.hpp"
#include "src/job/peer_examination.hpp"
#include "tests/kernels/devices.hpp"

namespace gpumuster {
namespace {

using Links = OnDevice;

std::vector<Word> download(Device& device, const Word* from, Index count) {
  std::vector<Word> words(count);
  cuda::copy(words.data(), from, count, device.stream());
  return words;
}

/// One GPU stands for both ends, since that is all that most machines have to spare.
TEST_P(Links, TheCopiesOfACheckAreRightAndTimedToTheirEnd) {
  const Environment real = Environment::real();
  const Gpu gpu = Prober(real.probe, 60).survey().gpus.at(0);
  const PeerCopies copies = copy_between({{gpu, gpu, gpu}, now() + 60}, real, [] {});
  EXPECT_EQ(copies.outcome.message, "");
  ASSERT_EQ(copies.results.size(), 6);
  for (const ResultRow& row : copies.results) {
    EXPECT_EQ(row.status, Status::ok);
    // The cache may keep some of it.
    EXPECT_GT(row.median_low, 0x1p27 / gpu.peak_bandwidth);
  }
  EXPECT_EQ(copy_between({{gpu, gpu}, now()}, real, [] {}).outcome.status, Status::skipped);
}

TEST_P(Links, APayloadIsTheHostsAndOneChangedBitIsCounted) {
  const auto links = open_cuda_links(device());
  for (const Index count : {1, 255, 1'200'003}) {
    for (const Payload& payload :
         {Payload{.seed = 1, .sender = 3},
          Payload{.seed = 2, .sender = Payload::each_in_turn, .block = 77, .first = 1LL << 33},
          Payload{.seed = 3, .sender = Payload::all_added, .addends = 1000}}) {
      const Words words = links->allocate(count);
      links->fill(words.get(), count, payload);
      std::vector<Word> right(count);
      for (Index index = 0; index < count; ++index) {
        right[index] = payload.at(index);
      }
      EXPECT_TRUE(download(device(), words.get(), count) == right) << count;
      EXPECT_EQ(links->count_wrong(words.get(), count, payload), 0);
      right.back() ^= 1U;
      cuda::copy(words.get(), right.data(), count, device().stream());
      EXPECT_EQ(links->count_wrong(words.get(), count, payload), 1);
    }
  }
}

TEST_P(Links, ACopyMovesItsWordsAndNoOthers) {
  const auto links = open_cuda_links(device());
  const Payload sent{.seed = 1};
  const Payload before{.seed = 2};
  for (const Mover mover : {Mover::copy_engine, Mover::kernel}) {
    for (const Index count : {4, 4100, 9'000'004}) {
      const Words from = links->allocate(count);
      const Words to = links->allocate(count + 4);
      links->fill(from.get(), count, sent);
      links->fill(to.get(), count + 4, before);
      links->enqueue_copy(to.get(), from.get(), count, mover);
      EXPECT_EQ(links->count_wrong(to.get(), count, sent), 0) << count;
      EXPECT_EQ(links->count_wrong(to.get() + count, 4, {.seed = 2, .first = count}), 0) << count;
      EXPECT_TRUE(links->is_idle());
    }
  }
}

TEST_P(Links, AGpuThatIsNotVisibleIsRefusedWithTheCure) {
  const auto links = open_cuda_links(device());
  SharedWords shared = links->share(links->allocate(4));
  shared.gpu = "another";
  EXPECT_THROW(links->map(shared), Unsupported);
}

TEST_P(Links, AResultThatStaysOnTheGpuHasTheBitsOfOneThatLeaves) {
  const auto result = cuda::allocate<exact::Accumulator>();
  for (const Index length : {5, 3'000'017}) {
    const auto x = cuda::make_vector<float>(device().stream(), length);
    x->fill({});
    for (const bool is_exact : {false, true}) {
      const auto kernel =
          is_exact ? cuda::make_exact_resident_reduction<float>(device().stream(), Terms::values)
                   : cuda::make_resident_reduction<float>(device().stream(), Terms::values);
      kernel->enqueue_into(result.get(), x->data(), nullptr, length);
      exact::Accumulator words{};
      cuda::copy(words.words, result->words, is_exact ? exact::Accumulator::word_count : 1,
                 device().stream());
      kernel->enqueue(x->data(), nullptr, length);
      EXPECT_EQ(is_exact ? exact::rounded(words) : bit_cast<double>(words.words[0]),
                rounded(kernel->wait()));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Links, ::testing::Values(Impl::cuda), impl_label);

}  // namespace
}  // namespace gpumuster
