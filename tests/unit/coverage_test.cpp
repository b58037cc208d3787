// Which nodes and GPUs a run answers for, and which of them it misses.
#include "src/evidence/driver/mig_slices.hpp"
#include "src/launch/allocation.hpp"
#include "src/launch/binding.hpp"
#include "src/launch/host_list.hpp"
#include "src/record/record.hpp"
#include "tests/unit/expect.hpp"

namespace gpumuster {
namespace {

using Names = std::vector<std::string>;

Names described(const std::vector<NodeRow>& nodes) {
  Names lines;
  for (const NodeRow& row : nodes) {
    lines.push_back(fmt::format("{} {} {}", row.node, row.gpus_allocated, name_of(row.status)));
  }
  return lines;
}

VisibleGpus sees(const Names& uuids, const AssignedGpus& assigned) {
  VisibleGpus visible{.node = "a", .near = std::vector<int>(uuids.size()), .assigned = assigned};
  for (const std::string& uuid : uuids) {
    visible.survey.gpus.push_back(
        {.ordinal = static_cast<int>(visible.survey.gpus.size()), .uuid = uuid});
  }
  return visible;
}

VisibleGpus fails_with(int cuda_error) {
  return {.node = "a",
          .survey = {.outcome = {Status::failed, "none", cuda_error}, .advice = "no GPU"},
          .assigned = {.granted = 3}};
}

NodeRow node_given(int gpus, const std::vector<VisibleGpus>& ranks, int expect_gpus = 0) {
  return bind_gpus(ranks, {.expect_gpus = expect_gpus}, {{.node = "a", .gpus_allocated = gpus}})
      .nodes.at(0);
}

TEST(HostList, ExpandsAsSlurmDoes) {
  EXPECT_EQ(expand_host_list("a-1.b,n[08-10,7]"), (Names{"a-1.b", "n08", "n09", "n10", "n7"}));
  EXPECT_EQ(expand_host_list("r[1-2]n[9-10]x"), (Names{"r1n9x", "r1n10x", "r2n9x", "r2n10x"}));
}

TEST(HostList, RefusesWhatIsNone) {
  for (const char* list : {"", "a,", "n[", "n[]", "n[1", "n[2-1]", "n[1-]", "n[x]",
                           "n[0-99999999999]", "n[1-9999][1-9999]"}) {
    EXPECT_HAS(refusal_of([&] { expand_host_list(list); }), "is not a list of hosts");
  }
}

TEST(Allocation, ANodeWithoutARankHasARowAndNoBlame) {
  const auto nodes = allocated_nodes({{"x", "n2", 2}}, "n[1-2]=4 m=8");
  EXPECT_EQ(described(nodes), (Names{"m 8 skipped", "n1 4 skipped", "n2 4 ok"}));
  VisibleGpus rank = sees({"0"}, {.listed = {"0"}});
  rank.node = "n2";
  EXPECT_EQ(described(bind_gpus({rank}, {.expect_gpus = 1}, nodes).nodes), described(nodes));
  EXPECT_TRUE(Record{.nodes = nodes}.leaves_something_untested());
}

TEST(Allocation, ANodeThatWasFoundDeadIsAFinding) {
  const auto nodes = allocated_nodes({{"x", "n2"}}, "n1=4 n2=4 n3=0", "n1 it is down; n3 so is it");
  EXPECT_EQ(described(nodes), (Names{"n1 4 lost", "n2 4 ok", "n3 0 lost"}));
  EXPECT_EQ(nodes.front().message, "it is down");
  VisibleGpus rank = sees({"0", "1", "2", "3"}, {});
  rank.node = "n2";
  EXPECT_EQ(described(bind_gpus({rank}, {.expect_gpus = 4}, nodes).nodes), described(nodes));
}

TEST(Allocation, AStepAnswersForItsOwnNodes) {
  EXPECT_EQ(described(allocated_nodes({{"x", "n2", 2}, {"y", "n3", 8}}, std::nullopt)),
            (Names{"n2 2 ok", "n3 8 ok"}));
}

TEST(Allocation, RanksWithTheFirstNodesEnvironmentAreKnownByTheirHosts) {
  const std::vector<Host> hosts{{"n1.rack", "n1", 8}, {"other", "n1", 8}};
  EXPECT_EQ(described(allocated_nodes(hosts, "n[1-2]=4")), (Names{"n1.rack 4 ok", "other 0 ok"}));
}

TEST(Allocation, RefusesAnotherForm) {
  for (const char* text : {"n1", "n1=", "n1=-1", "n1=4x"}) {
    EXPECT_HAS(refusal_of([&] { allocated_nodes({}, text); }), "GPUMUSTER_ALLOCATION");
  }
}

TEST(LostGpu, IsOneThatSlurmOffersAndCudaDoesNotShow) {
  const VisibleGpus rank = sees({"a", "b"}, {.granted = 3});
  EXPECT_HAS(node_given(3, {rank, rank, rank}).message, "shows 2 of the 3");
  EXPECT_HAS(node_given(3, {fails_with(100)}).message, "shows 0 of the 3");
}

TEST(LostGpu, IsNoneThatTheLaunchOrTheSetUpHides) {
  EXPECT_EQ(node_given(4, {sees({"a"}, {.granted = 1})}).status, Status::ok);
  EXPECT_EQ(node_given(4, {sees({"a"}, {.listed = {"0", "1"}})}).status, Status::ok);
  EXPECT_HAS(refusal_of([&] { node_given(4, {fails_with(34)}); }), "no GPU found");
}

TEST(MigSlices, ThatCudaHidesAreUntestedAndNotLost) {
  const VisibleGpus rank = sees({"MIG-n1-0"}, {.slices = slices_beside("MIG-n1-0", FAKE_MIG_NVML)});
  const NodeRow node = node_given(3, {rank}, 3);
  EXPECT_EQ(std::tuple(node.untested, node.status), std::tuple("GPU-n1-2,MIG-n1-1", Status::ok));
  EXPECT_HAS(refusal_of([&] { node_given(0, {rank, rank}); }),
             "CUDA_VISIBLE_DEVICES=MIG-n1-0,MIG-n1-1,GPU-n1-2");
}

TEST(MigSlices, AreUnknownWithoutNvml) {
  EXPECT_EQ(slices_beside("MIG-n1-0", "/nonexistent"), Names{});
}

}  // namespace
}  // namespace gpumuster
