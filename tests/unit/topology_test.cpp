// The files of --topology. tests/network/test_topology_files.py has the real ibnetdiscover.
#include <fmt/ranges.h>

#include <sstream>

#include "src/topology/topology_file.hpp"
#include "tests/unit/expect.hpp"

namespace gpumuster::topology {
namespace {

Cabling cabling_in(const std::string& text) {
  std::istringstream stream(text);
  return read_cabling(stream);
}

/// Each node's path, as "spine/leaf1 spine/leaf2".
std::string paths_in(const std::string& text, const std::vector<Identity>& nodes) {
  std::vector<std::string> words;
  for (const SwitchPath& path : switch_paths(cabling_in(text), nodes)) {
    words.push_back(fmt::format("{}", fmt::join(path, "/")));
  }
  return fmt::format("{}", fmt::join(words, " "));
}

constexpr const char* two_leaves = "SwitchName=a Nodes=n[1-2]\nSwitchName=b Nodes=n[3-4]\n";

TEST(TopologyFile, IsReadAsSlurmReadsIt) {
  const std::string typed =
      "\xEF\xBB\xBF# Rack 1\r\n\r\n switchname = a\tNODES=\"n[1-2]\" LinkSpeed=400 # top\r\n"
      "Nodes=n3,\\\r\nn4 SwitchName=b\r\nSwitchName=top Switches=a,b";
  EXPECT_EQ(paths_in(typed, {{"n2"}, {"n4"}}), "top/a top/b");
}

TEST(TopologyFile, TheSpinesOfAFatTreeAreOne) {
  EXPECT_EQ(paths_in(std::string(two_leaves) + "SwitchName=s1 Switches=a,b\n" +
                         "SwitchName=s2 Switches=a,b\n",
                     {{"n1"}, {"n3"}}),
            "s1+s2/a s1+s2/b");
}

TEST(TopologyFile, LeavesThatShareANodeAreOne) {
  EXPECT_EQ(paths_in("SwitchName=a Nodes=n[1-2]\nSwitchName=b Nodes=n[2-3]\nSwitchName=c Nodes=n4",
                     {{"n1"}, {"n2"}, {"n3"}, {"n4"}}),
            "a+b a+b a+b c");
}

TEST(TopologyFile, ALeafMayHangHigherThanAnother) {
  EXPECT_EQ(paths_in(std::string(two_leaves) + "SwitchName=mid Switches=b\n" +
                         "SwitchName=top Switches=a,mid\nSwitchName=idle Switches=top\n",
                     {{"n1"}, {"n3"}}),
            "top/a top/mid/b");
}

TEST(TopologyFile, ANodeIsKnownByEitherNameWithOrWithoutItsDomain) {
  EXPECT_EQ(paths_in("SwitchName=a Nodes=n1.rack,10.0.0.1\nSwitchName=b Nodes=n2,m.x,m.y",
                     {{"n1"}, {"n2.rack"}, {"10.0.0.2", "n2"}, {"10.0.0.3"}, {"m"}}),
            "a b b  ");
}

TEST(TopologyFile, NodesThatItLacksAreNamed) {
  EXPECT_EQ(unplaced_note({{"n1"}, {"n2"}}, {{"a"}, {"a"}}), "");
  EXPECT_HAS(unplaced_note({{"n1"}, {"n2"}}, {{"a"}, {}}), "lacks n2,");
  EXPECT_HAS(refusal_of([] { unplaced_note({{"n1"}}, {SwitchPath()}); }), "none of the job's");
}

TEST(TopologyFile, WhatIsWrongIsNamed) {
  const std::map<std::string, std::string> refusals{
      {"", "no host on any switch"},
      {"\nn1 slots=8", "line 2: it is neither"},
      {"SwitchName=a Nodes=", "line 1: it is neither"},
      {"SwitchName=a", "either Nodes= or Switches="},
      {"SwitchName=a Nodes=n[1", "line 1: 'n[1' is not a list of hosts"},
      {"SwitchName=a Nodes=n1 \\", "ends in a backslash"},
      {"BlockName=b Nodes=n1", "a block is no switch"},
      {"SwitchName=a Nodes=n1\nSwitchName=a Nodes=n2", "line 2: the switch a has a line already"},
      {"SwitchName=a Nodes=n1\nSwitchName=s Switches=a,b", "the switch b below it"},
      {"SwitchName=a Nodes=n1\nSwitchName=s Switches=a,t\nSwitchName=t Switches=s", "loop"},
      {"Switch\t2 \"S-01\"\t# \"a\"\n[1]\t\"H-02\"[1]\t# \"n1\"\n", "it lacks H-02"}};
  for (const auto& refusal : refusals) {
    EXPECT_HAS(refusal_of([&] { paths_in(refusal.first, {{"n1"}}); }), refusal.second);
  }
  EXPECT_HAS(refusal_of([] { read_cabling("/dev/zero"); }), "over 64 MiB");
  EXPECT_HAS(refusal_of([] { read_cabling("/"); }), "cannot read /");
}

}  // namespace
}  // namespace gpumuster::topology
