#include "src/job/network_runner.hpp"

#include <algorithm>

#include "src/base/streams.hpp"
#include "src/base/variables.hpp"
#include "src/cluster/agreement.hpp"
#include "src/network/fabric.hpp"
#include "src/timing/flow_harness.hpp"
#include "src/topology/topology_file.hpp"
#include "src/transport/port_library.hpp"

namespace gpumuster {
namespace {

/// The switches above each node, by a file that only the first rank needs to see.
std::vector<topology::SwitchPath> paths_by_file(const std::filesystem::path& file,
                                                const Communicator& world, const RankSetup& setup,
                                                const std::vector<Port>& ports) {
  topology::Identity own{.node = setup.row.node, .hostname = setup.row.hostname};
  for (const Port& port : ports) {
    if (port.is_rdma()) {
      own.guids.push_back(port.address);
    }
  }
  const std::vector<topology::Identity> ranks = gather_values(world, own);
  std::vector<topology::SwitchPath> paths;
  agree_on(world, [&] {
    if (world.rank() == 0) {
      std::vector<topology::Identity> nodes;
      std::ranges::transform(setup.layout.first_rank_on, std::back_inserter(nodes),
                             [&](int rank) { return ranks.at(rank); });
      paths = switch_paths(topology::read_cabling(file), nodes);
      print_to_stderr(unplaced_note(nodes, paths));
    }
  });
  return from_first_rank(world, paths);
}

}  // namespace

std::shared_ptr<const network::Fabric> survey_network(Job& job, const RankSetup& setup,
                                                      const Environment& environment,
                                                      const RunOptions& options) {
  const Selection& selection = options.selection;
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
  if (options.topology) {
    own.switches = paths_by_file(*options.topology, world, setup, own.ports)
                       .at(setup.layout.node_of[world.rank()]);
  }
  const std::vector<network::RankView> all = gather_values(world, own);
  const std::vector<network::RankView> for_deputy = gather_values(world, own, world.size() - 1);
  network::Fabric fabric;
  agree_on(world, [&] {
    if (const auto libraries = network::port_libraries();
        !selection.adapters.empty() &&
        std::ranges::none_of(libraries, &network::PortLibrary::is_built)) {
      refuse("--adapters: {}", libraries.front().why_absent());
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
  // Each stream has the deadline to itself, and more only if it would take most of that.
  job.begin(title_of(measured.row), {first_case, 1, streams.attempt},
            std::max(0.0, rule.warm_up_seconds + rule.seconds + patience - deadline / 2));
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
                                 .started = started},
                                [&] { job.renew_deadline(); });
  for (ResultRow& row : rows.results) {
    row.ended = clock();
  }
  job.submit(rows);
}

}  // namespace gpumuster
