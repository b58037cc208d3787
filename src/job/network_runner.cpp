#include "src/job/network_runner.hpp"

#include <algorithm>

#include "build.hpp"
#include "src/base/variables.hpp"
#include "src/cluster/agreement.hpp"
#include "src/network/fabric.hpp"
#include "src/timing/flow_harness.hpp"

namespace gpumuster {

std::shared_ptr<const network::Fabric> survey_network(Job& job, const RankSetup& setup,
                                                      const Environment& environment,
                                                      const Selection& selection) {
  const Communicator& world = job.world();
  job.begin("finding the network's ports");
  network::RankView own{.node = setup.row.node};
  if (std::error_code unknown; setup.gpu) {
    own.gpu_path = canonical(environment.evidence.pci_devices / setup.gpu->pci_address, unknown);
  }
  if (setup.layout.local_rank[world.rank()] == 0) {
    own.switches =
        network::switches_in(variable("SLURM_TOPOLOGY_ADDR").value_or(""),
                             variable("SLURM_TOPOLOGY_ADDR_PATTERN").value_or(""), own.node);
    own.ports = read_ports(environment.evidence.root, interface_addresses(), setup.row.hostname);
  }
  const std::vector<network::RankView> all = gather_values(world, own);
  const std::vector<network::RankView> for_deputy = gather_values(world, own, world.size() - 1);
  network::Fabric fabric;
  agree_on(world, [&] {
    if (!build::has_ucx && !selection.adapters.empty()) {
      refuse("--adapters needs a build with UCX; install it, as Debian's libucx-dev, and rebuild");
    }
    job.edit([&](Record& record) {
      fabric = find_fabric(world.rank() == 0 ? all : for_deputy, selection.adapters, record);
    });
  });
  return std::make_shared<network::Fabric>(from_first_rank(world, fabric));
}

void run_streams(const Case& measured, int first_case, Job& job, const Environment& environment,
                 Device* gpu, double deadline, const std::function<double()>& clock) {
  const Communicator& world = job.world();
  const Streams& streams = measured.streams.value();
  const StoppingRule& rule = measured.stopping.value();
  // Time enough to find a partner's address on a large fabric.
  const double patience = std::min(3.0, deadline / 4);
  job.begin(title_of(measured.row), {first_case, 1, streams.attempt},
            2 * (rule.warm_up_seconds + rule.seconds) + 4 * patience);
  Bytes choice;
  if (world.rank() == 0) {
    job.edit([&](const Record& record) { choice = streams.choose(record); });
  }
  choice = world.broadcast(choice);
  const double started = clock();
  std::optional<Flows> flows = streams.open(choice, world, gpu, environment.evidence.root);
  if (!flows) {
    return;
  }
  Measured rows = measure_flows(*std::move(flows), world, rule, patience,
                                {.rank = world.rank(),
                                 .case_row = first_case,
                                 .attempt = streams.attempt,
                                 .started = started});
  for (ResultRow& row : rows.results) {
    row.ended = clock();
  }
  job.submit(rows);
}

}  // namespace gpumuster
