#include "src/job/rank_setup.hpp"

#include <algorithm>

#include "src/cluster/agreement.hpp"
#include "src/device/visibility.hpp"
#include "src/evidence/driver/mig_slices.hpp"
#include "src/launch/allocation.hpp"
#include "src/launch/placement.hpp"

namespace gpumuster {
namespace {

/// Gives each rank its own of rank 0's values.
template <class T>
T deal(const Communicator& world, const std::vector<T>& values) {
  std::vector<Bytes> parts;
  std::ranges::transform(values, std::back_inserter(parts), pack<T>);
  return unpack<T>(world.scatter(parts));
}

VisibleGpus find_visible_gpus(const RankSetup& setup, const Environment& environment) {
  VisibleGpus visible{.node = setup.row.node, .survey = environment.survey.value()};
  visible.assigned = AssignedGpus::own();
  for (const Gpu& gpu : visible.survey.gpus) {
    if (is_mig_slice(gpu.uuid) && visible.assigned.listed.empty() &&
        visible.assigned.slices.empty()) {
      visible.assigned.slices = slices_beside(gpu.uuid, environment.evidence.nvml_library);
    }
    const std::string near = common_cores(
        setup.row.cores, cores_near(environment.evidence.pci_devices, gpu.pci_address));
    visible.near.push_back(near.empty() ? 0 : 1);
  }
  return visible;
}

void bind(RankSetup& setup, Job& job, const BindOptions& options, const Environment& environment) {
  const Communicator& world = job.world();
  agree_on(world, [&] { setup.prober = prober_for(options, environment); });
  const VisibleGpus own = find_visible_gpus(setup, environment);
  const std::vector<VisibleGpus> all = gather_values(world, own);
  Binding binding;
  agree_on(world, [&] {
    if (world.rank() == 0) {
      job.edit(
          [&](const Record& record) { binding = bind_gpus(all, options.rules, record.nodes); });
    }
  });
  const auto assignment = deal(world, binding.ranks);
  const auto nodes = from_first_rank(world, binding.nodes);
  job.edit([&](Record& record) { record.nodes = nodes; });

  if (assignment.gpu < 0) {
    setup.give_up(assignment.outcome, "finding the GPUs");
    return;
  }
  setup.gpu = own.survey.gpus.at(assignment.gpu);
  setup.sharers = assignment.sharers;
  enter_gpu(*setup.gpu, setup.row);
  setup.row.shared = setup.sharers > 1 ? 1 : 0;
  setup.row.gpu_cores = cores_near(environment.evidence.pci_devices, setup.gpu->pci_address);
  const Placement placement = move_near(setup.row.gpu_cores);
  setup.row.cores = placement.cores;
  setup.row.placement = placement.distance;
}

}  // namespace

void RankSetup::give_up(const Outcome& why, const std::string& phase) {
  outcome = why;
  enter_outcome(why, row);
  row.phase = phase;
}

Prober prober_for(const BindOptions& options, const Environment& environment) {
  environment.check_can_use_gpus();
  // A hung child is given up before the deadline would end the whole job.
  return {environment.probe, 0.6 * options.deadline};
}

Survey survey_of(const AssignedGpus& assigned, const Prober& prober) {
  return assigned.lists_slices() ? prober.survey_slices(assigned.listed) : prober.survey();
}

std::optional<Survey> survey_before_mpi(const BindOptions& options,
                                        const Environment& environment) {
  if (options.device != Where::gpu) {
    return std::nullopt;
  }
  try {
    return prober_for(options, environment).survey();
  } catch (const UsageError&) {
    // It is said once, when the ranks can agree on it.
    return std::nullopt;
  }
}

RankSetup set_up_rank(Job& job, const BindOptions& options, const Environment& environment) {
  const Communicator& world = job.world();
  const Host host = Host::own();
  const std::vector<Host> hosts = gather_values(world, host);
  const std::vector<std::string> names = node_names(hosts);
  std::vector<NodeRow> nodes;
  agree_on(world, [&] { nodes = world.rank() == 0 ? allocated_nodes(hosts) : nodes; });
  nodes = from_first_rank(world, nodes);
  job.edit([&](Record& record) { record.nodes = nodes; });
  RankSetup setup{.row = {.rank = world.rank(),
                          .node = deal(world, names),
                          .hostname = host.hostname,
                          .cores = allowed_cores()},
                  .layout = from_first_rank(world, Layout::of(names))};
  job.introduce(setup.row);
  if (options.device == Where::gpu) {
    // No rank has a child now, and MPI has done whatever it does to the driver.
    setup.row.driver_held_by = process_using_cuda();
    job.begin("finding the GPUs");
    bind(setup, job, options, environment);
    job.introduce(setup.row);
  }
  return setup;
}

}  // namespace gpumuster
