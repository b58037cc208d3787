#include "src/launch/binding.hpp"

#include <algorithm>
#include <fstream>
#include <random>
#include <set>

#include "src/launch/layout.hpp"
#include "src/launch/placement.hpp"
#include "tests/unit/expect.hpp"

namespace gpumuster {
namespace {

using Names = std::vector<std::string>;

VisibleGpus sees(const std::string& node, const std::vector<int>& cards,
                 std::vector<int> near = {}) {
  near.resize(cards.size());
  VisibleGpus visible{.node = node, .near = near};
  for (const int card : cards) {
    visible.survey.gpus.push_back({.ordinal = static_cast<int>(visible.survey.gpus.size()),
                                   .uuid = node + "-" + std::to_string(card)});
  }
  return visible;
}

Names bound(const std::vector<VisibleGpus>& ranks, const BindingRules& rules = {}) {
  Names uuids;
  for (const Assignment& assignment : bind_gpus(ranks, rules).ranks) {
    uuids.push_back(assignment.gpu < 0 ? "none"
                                       : ranks[uuids.size()].survey.gpus.at(assignment.gpu).uuid);
  }
  return uuids;
}

TEST(Binding, GoesByNodeLocalRankUnderCyclicAndUnevenPlacement) {
  const VisibleGpus a = sees("a", {0, 1, 2});
  const VisibleGpus b = sees("b", {0, 1});
  EXPECT_EQ(bound({a, b, a, b, a}), (Names{"a-0", "b-0", "a-1", "b-1", "a-2"}));
}

TEST(Binding, UsesTheOneGpuThatEachTaskSees) {
  EXPECT_EQ(bound({sees("a", {3}), sees("a", {1})}), (Names{"a-3", "a-1"}));
}

TEST(Binding, PrefersTheNearGpu) {
  EXPECT_EQ(bound({sees("a", {0, 1}, {0, 1}), sees("a", {0, 1}, {1, 0})}), (Names{"a-1", "a-0"}));
  // A rank that is near none must not take the GPU that a later rank is near.
  EXPECT_EQ(bound({sees("a", {0, 1}), sees("a", {0, 1}, {1, 0})}), (Names{"a-1", "a-0"}));
}

TEST(Binding, NamesTheRanksAndTheUuidThatWouldBeShared) {
  const std::vector ranks{sees("b", {0}), sees("a", {0}), sees("a", {0})};
  EXPECT_HAS(refusal_of([&] { bound(ranks); }), "ranks 1-2 on a would share a-0");
  EXPECT_EQ(bind_gpus(ranks, {.share_gpu = true}).ranks[0].sharers, 1);
  EXPECT_EQ(bind_gpus(ranks, {.share_gpu = true}).ranks[2].sharers, 2);
}

TEST(Binding, SeesThroughTwoNamesForOneNode) {
  VisibleGpus alias = sees("a", {0});
  alias.node = "container-of-a";
  EXPECT_HAS(refusal_of([&] { bound({sees("a", {0}), alias}); }), "would share a-0");
}

TEST(Binding, SharesEvenly) {
  EXPECT_EQ(bound(std::vector(5, sees("a", {0, 1})), {.share_gpu = true}),
            (Names{"a-0", "a-1", "a-0", "a-1", "a-0"}));
}

TEST(Binding, AMissingGpuIsAFindingAndNoUsageError) {
  const Binding binding = bind_gpus(std::vector(3, sees("a", {0, 1})), {.expect_gpus = 3});
  EXPECT_EQ(binding.nodes.at(0).status, Status::failed);
  EXPECT_EQ(binding.ranks[1].gpu, 1);
  EXPECT_EQ(binding.ranks[2].outcome.status, Status::failed);
}

TEST(Binding, ListsUntestedGpus) {
  EXPECT_EQ(bind_gpus({sees("a", {0, 1, 2})}, {}).nodes.at(0).untested, "a-1,a-2");
}

TEST(Binding, NoGpuAnywhereBlamesNoNodeUnlessSomeAreExpected) {
  const VisibleGpus blind{
      .node = "b", .survey = {.outcome = {Status::failed, "no driver"}, .advice = "install it"}};
  EXPECT_HAS(refusal_of([&] { bound({blind, blind}); }), "no GPU found");
  EXPECT_EQ(bound({blind}, {.expect_gpus = 1}), Names{"none"});
  EXPECT_EQ(bind_gpus({sees("a", {0}), blind}, {}).ranks[1].outcome.message, "no driver");
}

TEST(Binding, FindsAGpuForEachRankWheneverThereIsAWay) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 300; ++trial) {
    std::vector<int> own{0, 1, 2, 3, 4, 5};
    std::ranges::shuffle(own, random);
    std::vector<VisibleGpus> ranks;
    for (const int card : own) {
      const std::set<int> visible{card, static_cast<int>(random() % 6),
                                  static_cast<int>(random() % 6)};
      ranks.push_back(
          sees("a", {visible.begin(), visible.end()}, {static_cast<int>(random() % 2)}));
    }
    const Names uuids = bound(ranks);
    EXPECT_EQ(std::set(uuids.begin(), uuids.end()).size(), 6) << "trial " << trial;
  }
}

TEST(NodeNames, PreferSlurmsAndNeverCutAtTheDot) {
  EXPECT_EQ(node_names({{"n1.rack2.example.org", "n1"}, {"n1.rack3.example.org", ""}}),
            (Names{"n1", "n1.rack3.example.org"}));
}

TEST(NodeNames, DistrustANameThatTwoHostsClaim) {
  EXPECT_EQ(node_names({{"x", "n1"}, {"y", "n1"}}), (Names{"x", "y"}));
}

TEST(Rounds, PairEveryNodeWithEveryOtherOnce) {
  for (int nodes = 1; nodes <= 12; ++nodes) {
    std::set<std::pair<int, int>> met;
    for (int round = 0; round < rounds_among(nodes); ++round) {
      for (int node = 0; node < nodes; ++node) {
        if (const int other = partner_in_round(node, nodes, round); other >= 0) {
          EXPECT_EQ(partner_in_round(other, nodes, round), node);
          EXPECT_TRUE(other != node && met.emplace(node, other).second);
        }
      }
    }
    EXPECT_EQ(met.size(), nodes * (nodes - 1));
  }
}

TEST(Placement, ReadsTheKernelsList) {
  const TemporaryFolder devices;
  std::filesystem::create_directory(devices.path / "0000:3b:00.0");
  std::ofstream(devices.path / "0000:3b:00.0/local_cpulist") << "0-15,32-47\n";
  EXPECT_EQ(common_cores(cores_near(devices.path, "0000:3b:00.0"), "12-33"), "12-15,32-33");
  EXPECT_EQ(cores_near(devices.path, "0000:00:00.0"), "");
}

TEST(Placement, NeverLeavesTheLaunchersCores) {
  const std::string allowed = allowed_cores();
  EXPECT_EQ(move_near("9000-9001").distance, "far");
  EXPECT_EQ(move_near("").distance, "");
  EXPECT_EQ(move_near("0-9000").distance, "near");
  EXPECT_EQ(allowed_cores(), allowed);
}

}  // namespace
}  // namespace gpumuster
