#include <string_view>

#include "src/benchmarks/benchmark.hpp"

namespace gpumuster {
namespace {

std::vector<Case> startup_cases(const Request& request) {
  Case together{.row = {.impl = "cuda", .variant = "together"},
                .probes = {{.name = "startup"}, {.name = "driver", .sees_all_gpus = true}},
                // A start can take seconds where the GPU has no persistence mode.
                .stopping = StoppingRule{.fewest = 2,
                                         .most = request.by_suite<std::size_t>(2, 5, 10),
                                         .seconds = request.by_suite(2.0, 4.0, 15.0)}};
  for (const std::string_view phase :
       {"process_start", "driver", "context", "module_load", "first_allocation", "first_launch",
        "reset", "context_again", "exit", "process", "driver_all_visible"}) {
    together.metrics.push_back({.name = std::string(phase),
                                .interval = Interval::probe,
                                .role = Role::latency,
                                .headline = phase == "driver" || phase == "context" ||
                                            phase == "first_launch" || phase == "reset"});
  }
  if (request.suite == Suite::quick) {
    return {together};
  }
  Case alone = together;
  alone.row.variant = "alone";
  alone.in_turns = true;
  if (request.suite == Suite::standard && request.layout.has_shared_node()) {
    // The fewest whose median survives one disturbed start, since each GPU adds its turn to the
    // job.
    alone.stopping->most = 3;
    // It starts all of the node's GPUs, whichever rank's turn it is.
    if (request.layout.local_rank.at(request.rank) != 0) {
      alone.probes.pop_back();
    }
  }
  return {alone, together};
}

}  // namespace

Benchmark startup_benchmark() {
  return {.name = "startup",
          .summary = "driver start, context, first launch, reset and exit, in fresh processes",
          .cases = startup_cases};
}

}  // namespace gpumuster
