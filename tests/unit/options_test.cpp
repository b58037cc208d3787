#include <algorithm>
#include <set>

#include "build.hpp"
#include "src/base/text.hpp"
#include "src/base/wire.hpp"
#include "src/benchmarks/plan.hpp"
#include "src/cli/count.hpp"
#include "src/cli/parse.hpp"
#include "src/job/provenance.hpp"
#include "tests/unit/expect.hpp"

namespace gpumuster {
namespace {

TEST(Count, ReadsEveryWayOfWritingIt) {
  for (const auto& [text, count] :
       std::vector<std::pair<std::string, Index>>{{"0", 0},
                                                  {"643", 643},
                                                  {"1e6", 1'000'000},
                                                  {"1.1E3", 1100},
                                                  {"2^20", 1 << 20},
                                                  {"2**10", 1024},
                                                  {"1Mi", 1 << 20},
                                                  {"1.5k", 1500},
                                                  {" 4 Gi ", Index{1} << 32},
                                                  {"4294967297", (Index{1} << 32) + 1},
                                                  {"2^38", most_elements}}) {
    EXPECT_EQ(parse_count(text), count) << text;
  }
}

TEST(Count, RefusesWithTheCause) {
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {"-1", "negative"},
           {"-2^4", "negative"},
           {"2^64", "limit"},
           {"1e99999", "limit"},
           {"99999999999999999999999", "limit"},
           {"1.5", "whole"},
           {"1e-3", "whole"},
           {"", "not a count"},
           {"1GB", "not a count"},
           {"nan", "not a count"},
           {"000", "separators"},
           {"16.000", "as 16000"},
           {"65.536", "as 65536"},
           {std::string(100000, '1'), "not a count"}}) {
    EXPECT_HAS(refusal_of([&text] { parse_count(text); }), cause);
  }
}

TEST(Parse, TakesListsAsPeopleTypeThem) {
  const auto options =
      std::get<RunOptions>(parse_command({"run", "--only", "Sum, dot", "--only=scan", "--elements",
                                          "1e3,2^4", "--device", "CPU", "--suite", "Quick"}));
  EXPECT_EQ(options.selection.benchmarks, (std::vector<std::string>{"sum", "dot", "scan"}));
  EXPECT_EQ(options.selection.elements, (std::vector<Index>{1000, 16}));
  EXPECT_EQ(options.selection.device, Where::host);
  EXPECT_EQ(options.selection.suite, Suite::quick);
}

RunOptions with_elements(const std::string& list) {
  return std::get<RunOptions>(parse_command({"run", "--elements", list}));
}

TEST(Parse, SaysHowItReadAListThatMayBeOneNumber) {
  for (const auto& [list, note] : std::vector<std::pair<std::string, std::string>>{
           {"16,777,216", "3 sizes, 16 and 777 and 216; if you mean one number, write 16777216"},
           {"2^20,16, 777, 216,1e6", "write 16777216"},
           {"1,67,77,216", "write 16777216"},
           {"100,200", "write 100200"},
           {"1,500k", "write 1500k"},
           {"2,5e6", "write 2.5e6"}}) {
    const std::vector<std::string> notes = with_elements(list).notes;
    ASSERT_EQ(notes.size(), 1) << list;
    EXPECT_HAS(notes[0], note);
  }
  EXPECT_EQ(with_elements("100,200").selection.elements, (std::vector<Index>{100, 200}));
  EXPECT_HAS(refusal_of([] { with_elements("1,048,576"); }), "write 1048576");
  EXPECT_EQ(std::get<RunOptions>(parse_command({"run", "--elements", "65", "536"})).notes.size(),
            1);
  for (const char* plain : {"0,1,2", "1024,512", "16,32,64", "1k,100k", "100,1000", "1,2^10"}) {
    EXPECT_TRUE(with_elements(plain).notes.empty()) << plain;
  }
}

TEST(Parse, DefaultsToTheGpuAndADeadline) {
  const auto options = std::get<RunOptions>(parse_command({"run"}));
  EXPECT_EQ(options.bind.device, Where::gpu);
  EXPECT_EQ(options.bind.deadline, 120);
}

TEST(Parse, TakesNoListForOneCountOfGpus) {
  EXPECT_HAS(refusal_of([] { parse_command({"check", "--expect-gpus", "4,8"}); }), "one number");
  EXPECT_HAS(refusal_of([] { parse_command({"check", "--expect-gpus", "010"}); }), "one number");
}

TEST(Parse, RefusesDeadlinesThatAreNoTime) {
  for (const char* deadline : {"0", "-1", "nan", "inf", "1,5", "5m"}) {
    EXPECT_HAS(refusal_of([&] { parse_command({"run", "--deadline", deadline}); }),
               "number of seconds");
  }
}

TEST(Text, QuotesWordsForAShell) {
  EXPECT_EQ(shell_quoted({"-o", "it's $HOME.h5", "2^20", ""}), R"(-o 'it'\''s $HOME.h5' 2^20 '')");
}

TEST(Text, FoldsRanges) { EXPECT_EQ(ranges_text({0, 1, 2, 5, 7, 8}), "0-2,5,7-8"); }

TEST(Text, KeepsEscapesFromTheTerminal) { EXPECT_EQ(printable("n1\x1b[2J\n"), "n1?[2J?"); }

Request on_host() {
  Request request;
  request.device = Where::host;
  return request;
}

class Plan : public ::testing::Test {
  void SetUp() override {
    if (!build::has_kokkos || build::kokkos_on_gpu) {
      GTEST_SKIP() << "needs Kokkos for the host";
    }
  }
};

TEST_F(Plan, AdvisesASizeThatFitsEveryCase) {
  Request request = on_host();
  request.elements = {Index{1} << 30};
  request.host_bytes = 1e9;
  const std::string message = refusal_of([&] { make_plan(catalog(), request); });
  ASSERT_NE(message.find("--elements "), std::string::npos) << message;
  request.elements = {std::stoll(message.substr(message.find("--elements ") + 11))};
  EXPECT_GT(request.elements[0], 6e7);
  EXPECT_FALSE(make_plan(catalog(), request).empty());
}

TEST_F(Plan, FitsItsOwnSizesToTheMemory) {
  Request request = on_host();
  request.suite = Suite::full;
  request.host_bytes = 1e6;
  std::set<std::string> titles;
  for (const Case& planned : make_plan(catalog(), request)) {
    EXPECT_LE(planned.memory_bytes, 1e6);
    EXPECT_TRUE(titles.insert(title_of(planned.row)).second)
        << title_of(planned.row) << " comes twice";
  }
}

TEST(WholePlan, TellsABurstOfComputeFromASustainedOne) {
  if (!build::has_cuda) {
    GTEST_SKIP() << "needs a build with CUDA";
  }
  const auto variant = [](Suite suite) {
    Request request{{.suite = suite, .benchmarks = {"compute"}}};
    request.models = {{"", 8e10}};
    return make_plan(catalog(), request).at(0).row.variant;
  };
  EXPECT_EQ(variant(Suite::quick), "for 0.4 s");
  EXPECT_EQ(variant(Suite::standard), "for 5 s");
}

TEST(WholePlan, IsTheSameOnEveryRank) {
  Request request;
  request.device = build::has_cuda ? Where::gpu : Where::host;
  request.layout = Layout::of({"a", "b", "a", "c", "a"});
  request.models = {{"big", 8e10}, {"small", 4e9}};
  std::set<Bytes> plans;
  for (request.rank = 0; request.rank < 5; ++request.rank) {
    request.own_model = request.rank == 3 ? "small" : "big";
    std::vector<CaseRow> rows;
    for (const Case& planned : make_plan(catalog(), request)) {
      std::ranges::copy(planned.rows(), std::back_inserter(rows));
    }
    plans.insert(pack(rows));
  }
  EXPECT_EQ(plans.size(), 1);
}

}  // namespace
}  // namespace gpumuster
