#include "src/job/seat.hpp"

#include <algorithm>

#include "src/cluster/agreement.hpp"
#include "src/cluster/placement.hpp"
#include "src/device/visibility.hpp"

namespace gpumuster {
namespace {

/// Gives each rank its own of rank 0's values.
template <class T>
T deal(const Communicator& world, const std::vector<T>& values) {
  std::vector<Bytes> parts;
  std::ranges::transform(values, std::back_inserter(parts), pack<T>);
  return unpack<T>(world.scatter(parts));
}

Sighting look_around(const Seat& seat, const Environment& environment) {
  Sighting sighting{.node = seat.row.node, .survey = seat.prober.value().survey()};
  for (const Gpu& gpu : sighting.survey.gpus) {
    const std::string near =
        common_cores(seat.row.cores, cores_near(environment.pci_devices, gpu.pci_address));
    sighting.near.push_back(near.empty() ? 0 : 1);
  }
  return sighting;
}

void bind(Seat& seat, Job& job, const BindOptions& options, const Environment& environment) {
  const Communicator& world = job.world();
  agree_on(world, [&] {
    environment.check_can_use_gpus();
    // A hung child is given up before the deadline would end the whole job.
    seat.prober.emplace(environment.probe, 0.6 * options.deadline);
  });
  const Sighting own = look_around(seat, environment);
  const std::vector<Sighting> all = gather_values(world, own);
  Binding binding;
  agree_on(world, [&] {
    if (world.rank() == 0) {
      binding = bind_gpus(all, options.rules);
    }
  });
  const auto assignment = deal(world, binding.ranks);
  const auto nodes = from_first_rank(world, binding.nodes);
  job.edit([&](Record& record) { record.nodes = nodes; });

  if (assignment.gpu < 0) {
    seat.give_up(assignment.outcome, "finding the GPUs");
    return;
  }
  seat.gpu = own.survey.gpus.at(assignment.gpu);
  seat.sharers = assignment.sharers;
  enter_gpu(*seat.gpu, seat.row);
  seat.row.shared = seat.sharers > 1 ? 1 : 0;
  seat.row.gpu_cores = cores_near(environment.pci_devices, seat.gpu->pci_address);
  const Placement placement = move_near(seat.row.gpu_cores);
  seat.row.cores = placement.cores;
  seat.row.placement = placement.distance;
}

}  // namespace

void Seat::give_up(const Outcome& why, const std::string& phase) {
  outcome = why;
  row.status = why.status;
  row.message = why.message;
  row.phase = phase;
}

void enter_gpu(const Gpu& gpu, RankRow& row) {
  row.gpu_uuid = gpu.uuid;
  row.gpu_model = gpu.model;
  row.pci_address = gpu.pci_address;
  row.peak_bandwidth = gpu.peak_bandwidth;
  row.memory_bytes = gpu.memory_bytes;
  row.l2_bytes = gpu.l2_bytes;
  row.fp32_per_fp64 = gpu.fp32_per_fp64;
  row.compute_capability = fmt::format("{}.{}", gpu.capability / 10, gpu.capability % 10);
  row.compute_mode = gpu.compute_mode;
  row.module_loading = gpu.module_loading;
}

Seat take_seat(Job& job, const BindOptions& options, const Environment& environment) {
  const Communicator& world = job.world();
  const Host host = Host::own();
  const std::vector<std::string> names = node_names(gather_values(world, host));
  Seat seat{.row = {.rank = world.rank(),
                    .node = deal(world, names),
                    .hostname = host.hostname,
                    .cores = allowed_cores()},
            .layout = from_first_rank(world, Layout::of(names))};
  job.introduce(seat.row);
  if (options.device == Where::gpu) {
    // Before any rank has a child.
    seat.row.driver_held_by = process_using_cuda();
    job.begin("finding the GPUs");
    bind(seat, job, options, environment);
    job.introduce(seat.row);
  }
  return seat;
}

}  // namespace gpumuster
