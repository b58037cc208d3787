#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <numeric>

#include "src/benchmarks/benchmark.hpp"
#include "src/device/diagnosis.hpp"
#include "src/launch/numa.hpp"

namespace gpumuster {
namespace {

/// All of a NUMA node's cores add up an array in its memory.
class ReadThrough final : public Workload {
 public:
  explicit ReadThrough(std::unique_ptr<NumaTeam> team) : team_(std::move(team)) {
    right_ = sum_over_pieces([](std::span<std::uint64_t> piece, std::uint64_t first) {
      std::uint64_t sum = 0;
      for (std::uint64_t& word : piece) {
        sum += word = scramble(++first);
      }
      return sum;
    });
  }

  void enqueue() override {
    found_ = sum_over_pieces([](std::span<std::uint64_t> piece, std::uint64_t /*first*/) {
      return std::reduce(piece.begin(), piece.end());
    });
  }

  void finish() override {}

  void check() override {
    if (const std::uint64_t found = std::exchange(found_, 0); found != right_) {
      throw WrongResult(
          fmt::format("the words in NUMA node {} add up to {:#x}, and were written as {:#x}",
                      team_->number(), found, right_));
    }
  }

  /// The rate depends on it, so only equal ones compare.
  [[nodiscard]] double answer() const override { return team_->threads(); }

  [[nodiscard]] std::string note() const override {
    return fmt::format("NUMA node {}, read by {} cores", team_->number(), team_->threads());
  }

 private:
  /// Threads take pieces as they go, so one that shares its core with a waiting rank holds none up.
  template <class Sum>
  std::uint64_t sum_over_pieces(Sum sum_of) {
    constexpr std::size_t piece = 1 << 17;
    const std::span<std::uint64_t> words = team_->words();
    std::atomic<std::size_t> next = 0;
    std::atomic<std::uint64_t> total = 0;
    team_->run([&] {
      std::uint64_t sum = 0;
      for (std::size_t first = 0; (first = next.fetch_add(piece)) < words.size();) {
        sum += sum_of(words.subspan(first, std::min(piece, words.size() - first)), first);
      }
      total += sum;
    });
    return total;
  }

  std::unique_ptr<NumaTeam> team_;
  std::uint64_t right_ = 0;
  std::uint64_t found_ = 0;
};

std::vector<Case> host_memory_cases(const Request& request) {
  // Several times any processor's cache for each core.
  constexpr std::size_t bytes_for_a_core = 64 << 20;
  const std::size_t bytes =
      bytes_for_a_core *
      std::clamp<std::size_t>(std::bit_ceil<std::size_t>(request.numa.most_cores), 4, 32);
  const bool fits = static_cast<double>(bytes) <= request.memory(Where::host);
  const bool is_first_of_node = request.layout.local_rank.at(request.rank) == 0;
  std::vector<Case> cases;
  for (int index = 0; index < request.numa.most_nodes; ++index) {
    const std::string part = fmt::format("NUMA node {}", index);
    cases.push_back(
        {.row = {.impl = "host",
                 .variant = part,
                 .bytes = static_cast<Index>(bytes),
                 .where = Where::host,
                 .resource = Resource::host,
                 .part = part},
         .metrics = {{"total", Interval::total, Role::work, true, true}},
         .make =
             [=](Device& /*device*/) {
               return std::make_unique<ReadThrough>(
                   make_numa_team(index, bytes / sizeof(std::uint64_t)));
             },
         .stopping = StoppingRule::exactly(request.by_suite<std::size_t>(5, 11, 41)),
         .skip_reason =
             fits ? ""
                  : fmt::format(
                        "it needs {} MiB of the host's memory for each rank; raise Slurm's --mem",
                        bytes >> 20U),
         .takes_part = is_first_of_node && index < request.numa.own_nodes});
  }
  return cases;
}

}  // namespace

Benchmark host_memory_benchmark() {
  return {.name = "host-memory",
          .summary = "the bandwidth of each NUMA node's memory, read by all its cores",
          .cases = host_memory_cases,
          .needs_gpu = false,
          .from_suite = Suite::standard};
}

}  // namespace gpumuster
