// mpirun -n 4 gpumuster-scale RANKS FILE [SECONDS]
// Drives the real gather and write code with that many ranks' worth of the standard suite, each
// process standing in for its share of them. The numbers are made up: GPU 77 is 15% slow.
// SECONDS is spent waiting, as if the cases ran, which leaves time for saves on the way.
#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <random>
#include <thread>

#include "build.hpp"
#include "src/base/clock.hpp"
#include "src/benchmarks/plan.hpp"
#include "src/cluster/mpi_session.hpp"
#include "src/job/job.hpp"
#include "src/timing/measurement.hpp"

namespace gpumuster {
namespace {

constexpr int gpus_a_node = 8;
/// About as many as a real job's collector takes in at once. No real rank holds all their rows.
constexpr int ranks_in_a_batch = 2048;

RankRow made_up_rank(int rank) {
  return {
      .rank = rank,
      .node = fmt::format("node{:04}", rank / gpus_a_node),
      .gpu_uuid = fmt::format("GPU-{:08x}-0000-0000-0000-{:012x}", scramble(rank + 1) >> 32U, rank),
      .gpu_model = "Simulated GPU",
      .pci_address = fmt::format("0000:{:02x}:00.0", 16 * (rank % gpus_a_node)),
      .peak_bandwidth = 3.35e12};
}

/// With as many samples and readings as an H100 gives.
void make_up(const Case& planned, int first_case, int rank, std::mt19937& random, Measured& into) {
  const bool sustained = planned.row.sustained != 0;
  std::normal_distribution<double> noise;
  const double usual =
      sustained ? 0.01 : std::max(static_cast<double>(planned.row.bytes) / 3e12, 1e-5);
  const double own = usual * (1 + (sustained ? 0.015 : 0.001) * noise(random)) *
                     (sustained && rank == 77 ? 1.15 : 1);
  for (int metric = 0; metric < std::ssize(planned.metrics); ++metric) {
    Series series{.samples = std::vector<double>(planned.probes.empty() ? 25 : 5)};
    series.samples.resize(sustained ? 600 : series.samples.size());
    std::ranges::generate(series.samples, [&] { return own * (1 + 0.003 * noise(random)); });
    add_row({.rank = rank, .case_row = first_case + metric}, series, into);
  }
  if (first_case == 0) {
    for (const char* source : {"remapping", "ecc", "power-limit", "recovery-action",
                               "sram-threshold", "memory-temperature", "power-brakes",
                               "pcie-replays", "nvlinks", "nvlink-errors", "xid-events"}) {
      into.sources.push_back(source_state(gpu_of(made_up_rank(rank)), source, true));
    }
  }
  for (int reading = 0; reading < (sustained ? 17 : 1); ++reading) {
    into.evidence.push_back(
        {.rank = rank,
         .case_row = first_case,
         .time = 0.1 * first_case + 0.005 * reading,
         .temperature_c =
             std::round((sustained ? 65 : 45) + (rank == 77 ? 20 : 0) + 2 * noise(random))});
  }
}

void drive(int ranks, const std::string& path, double seconds) {
  const MpiSession session({.seconds_to_start = 60});
  const Communicator world = Communicator::world();
  Job job(world, 600, OutputFile(path, true));
  Request request;
  request.device = build::has_cuda ? Where::gpu : Where::host;
  request.models = {{"", 8e10}};
  std::vector<Case> plan;
  for (const Benchmark& benchmark : catalog()) {
    // One node of all ranks would have millions of pairs.
    const int on_node = benchmark.name == "pairs" ? std::min(ranks, gpus_a_node) : ranks;
    request.layout = Layout::of(std::vector<std::string>(on_node));
    std::ranges::move(make_plan({benchmark}, request), std::back_inserter(plan));
  }
  job.edit([&](Record& record) {
    record.ranks.resize(ranks);
    for (int rank = 0; rank < ranks; ++rank) {
      record.describe(made_up_rank(rank));
    }
    for (const Case& planned : plan) {
      std::ranges::copy(planned.rows(), std::back_inserter(record.cases));
    }
  });

  std::mt19937 random(world.rank());
  double gathering = 0;
  int first_case = 0;
  for (const Case& planned : plan) {
    job.begin(title_of(planned.row));
    std::this_thread::sleep_for(std::chrono::duration<double>(seconds) / plan.size());
    const int taking_part = planned.row.team_size > 0 ? planned.row.team_size : ranks;
    for (int first = 0; first < taking_part; first += ranks_in_a_batch) {
      const int end = std::min(first + ranks_in_a_batch, taking_part);
      Measured measured;
      for (int rank = first + world.rank(); rank < end; rank += world.size()) {
        make_up(planned, first_case, rank, random, measured);
      }
      world.barrier();
      gathering +=
          seconds_of([&] { end < taking_part ? job.gather(measured) : job.submit(measured); });
    }
    first_case += static_cast<int>(planned.metrics.size());
  }
  const double concluding = seconds_of([&] { job.conclude(); });
  rusage usage{};
  check_errno(getrusage(RUSAGE_SELF, &usage), "getrusage");
  if (world.rank() == 0) {
    fmt::print("ranks {} gather_seconds {:.2f} write_seconds {:.2f} peak_bytes {} file_bytes {}\n",
               ranks, gathering, concluding, 1024 * usage.ru_maxrss,
               std::filesystem::file_size(path));
  }
}

}  // namespace
}  // namespace gpumuster

int main(int count, char** arguments) try {
  if (count != 3 && count != 4) {
    gpumuster::refuse("usage: mpirun -n 4 gpumuster-scale RANKS FILE [SECONDS]");
  }
  gpumuster::drive(std::stoi(arguments[1]), arguments[2], count == 4 ? std::stod(arguments[3]) : 0);
  return 0;
} catch (const std::exception& error) {
  static_cast<void>(std::fprintf(stderr, "%s\n", error.what()));
  return 1;
}
