#include <algorithm>
#include <numeric>
#include <random>

#include "src/base/fatal_error.hpp"
#include "src/base/wire.hpp"
#include "src/health/suspects.hpp"
#include "src/job/collector.hpp"
#include "src/output/terminal.hpp"
#include "src/reduce/boxes.hpp"
#include "tests/unit/expect.hpp"

namespace gpumuster {
namespace {

Record fleet(int ranks, Status status = Status::ok) {
  Record record{.cases = {{.benchmark = "sum",
                           .bytes = 1'000'000'000,
                           .metric = "device",
                           .headline = 1,
                           .memory_bound = 1,
                           .resource = Resource::memory}}};
  for (int rank = 0; rank < ranks; ++rank) {
    record.ranks.push_back({.rank = rank, .gpu_model = "A", .peak_bandwidth = 2e12});
    record.add({.results = {{.rank = rank, .status = status, .median = rank == 2 ? 2e-3 : 1e-3}}});
  }
  return record;
}

TEST(Wire, RoundTripsAndRefusesAShortMessage) {
  const Bytes bytes = pack(Measured{
      .results = {{.rank = 7, .status = Status::lost, .message = "gone"}}, .samples = {1.5}});
  const auto copy = unpack<Measured>(bytes);
  EXPECT_EQ(copy.results.at(0).message, "gone");
  EXPECT_EQ(pack(copy), bytes);
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_THROW(unpack<Measured>(std::span(bytes).first(size)), std::runtime_error);
  }
}

TEST(Record, NamesTheComponentsOfAResult) {
  Record record{.ranks = std::vector<RankRow>(2), .cases = {{}, {.where = Where::host}}};
  record.describe({.rank = 0, .node = "a", .gpu_uuid = "GPU-a"});
  record.describe({.rank = 1, .node = "b", .gpu_uuid = "GPU-b"});
  record.add(
      {.results = {{.partner = 1}, {.case_row = 1, .partner = 1}, {.case_row = 1, .component = 0}},
       .components = {{.kind = ComponentKind::port, .name = "eth0", .node = "b"}}});
  const std::vector<ComponentRow>& parts = record.components.rows();
  std::string names;
  for (const BriefResult& row : record.results) {
    names +=
        parts.at(row.component).name + ">" + (row.peer < 0 ? "" : parts.at(row.peer).name) + " ";
  }
  EXPECT_EQ(names, "GPU-a>GPU-b a>b eth0> ");
  EXPECT_EQ(parts.at(parts.back().parent).name, "b");
}

TEST(Record, KeepsEachRanksLatestObservationsAndListsThemOnce) {
  Record record;
  const Observation seen{{.name = "a", .node = "a"}, {.cause = "x"}};
  record.add({.observer = 0, .observations = {seen}});
  record.add({.observer = 1, .observations = {seen}});
  EXPECT_EQ(record.observations().size(), 1);
  record.add({.observer = 0});
  record.add({.observer = 1});
  EXPECT_TRUE(record.observations().empty());
}

TEST(Collector, TakesAPartOnceAndAssertsThatNoneIsSkipped) {
  Collector collector(1);
  const Bytes part = pack(Measured{.samples = {1}});
  collector.add(0, 1, part);
  collector.add(0, 1, part);
  EXPECT_EQ(collector.record().spooled.samples.size(), 1);
  EXPECT_THROW(collector.add(0, 3, part), FatalError);
}

TEST(Table, ShowsMedianSlowestGpuRateAndShareOfPeak) {
  Record record = fleet(5);
  record.ranks[2].node = "n3";
  record.ranks[2].gpu_index = 1;
  EXPECT_HAS(results_table(record), "1.000 ms  2.000 ms  n3 GPU 1  1000.0 GB/s    50.0%  ok");
}

TEST(Table, GivesNoRateForAWrongResult) {
  EXPECT_EQ(results_table(fleet(5, Status::wrong)).find("1000.0"), std::string::npos);
}

TEST(Table, StaysShortAtAnyRankCount) {
  const Record record = fleet(40'960, Status::wrong);
  EXPECT_LT(std::ranges::count(results_table(record) + findings_text(record), '\n'), 30);
}

TEST(Suspects, AreNamedOnlyWhenSlowTwice) {
  Record record = fleet(5);
  ASSERT_EQ(find_suspects(record, 1).size(), 1);
  EXPECT_TRUE(confirmed_suspects(record).empty());
  record.add({.results = {{.rank = 2, .attempt = 2, .median = 1.5e-3}}});
  EXPECT_DOUBLE_EQ(confirmed_suspects(record).at(0).ratio, 1.5);
}

TEST(Suspects, AreComparedOnlyWithTheirLikeAndNeverWhenShared) {
  Record record = fleet(5);
  record.ranks[2].gpu_model = "B";
  EXPECT_TRUE(find_suspects(record, 1).empty());
  record.ranks[2] = {.rank = 2, .gpu_model = "A", .shared = 1};
  EXPECT_TRUE(find_suspects(record, 1).empty());
}

std::vector<std::uint64_t> positions_in(const hdf5::Box& box, const hdf5::Extent& shape) {
  std::vector<std::uint64_t> positions{0};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    std::vector<std::uint64_t> deeper;
    for (const std::uint64_t outer : positions) {
      for (std::uint64_t step = 0; step < box.count[axis]; ++step) {
        deeper.push_back(outer * shape[axis] + box.start[axis] + step);
      }
    }
    positions = deeper;
  }
  return positions;
}

TEST(Boxes, CoverEveryElementOnce) {
  std::mt19937 random(3);
  for (int trial = 0; trial < 500; ++trial) {
    hdf5::Extent shape(1 + random() % 4);
    hdf5::Extent chunk = shape;
    std::ranges::generate(shape, [&] { return random() % 7; });
    std::ranges::generate(chunk, [&] { return 1 + random() % 3; });
    std::vector<std::uint64_t> all(hdf5::volume(shape));
    std::iota(all.begin(), all.end(), 0);

    const std::uint64_t most = 1 + random() % 40;
    const hdf5::Tiling tiling(shape, chunk, most);
    std::vector<std::uint64_t> seen;
    for (std::uint64_t number = 0; number < tiling.size(); ++number) {
      EXPECT_LE(hdf5::volume(tiling.box(number).count), std::max(most, hdf5::volume(chunk)));
      std::ranges::copy(positions_in(tiling.box(number), shape), std::back_inserter(seen));
    }
    std::ranges::sort(seen);
    EXPECT_EQ(seen, all);

    seen.clear();
    const std::uint64_t cut = random() % (all.size() + 1);
    for (const auto& [first, end] :
         {std::pair<std::uint64_t, std::uint64_t>{0, cut}, {cut, all.size()}}) {
      for (const hdf5::Box& box : hdf5::boxes_of_range(shape, first, end)) {
        std::ranges::copy(positions_in(box, shape), std::back_inserter(seen));
      }
    }
    EXPECT_EQ(seen, all);
  }
}

}  // namespace
}  // namespace gpumuster
