#include "src/job/examine.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "src/base/clock.hpp"
#include "src/benchmarks/plan.hpp"
#include "src/device/child_process.hpp"
#include "src/device/diagnosis.hpp"
#include "src/device/node_lock.hpp"
#include "src/evidence/evidence.hpp"
#include "src/launch/binding.hpp"
#include "src/launch/placement.hpp"
#include "src/network/fabric.hpp"
#include "src/timing/harness.hpp"

namespace gpumuster {
namespace {

std::unique_ptr<Device> open_unless_busy(const Gpu& gpu, const std::string& host_link,
                                         const Evidence& evidence, const Environment& environment) {
  const double others = evidence.read(0).value_or(EvidenceRow{}).other_processes;
  if (others > 0) {
    throw Unsupported("busy: another process has a context on it");
  }
  std::unique_ptr<Device> device;
  const Outcome opened = attempt([&] { device = environment.open_gpu(gpu); });
  // In a container NVML may list no processes, but their memory and their exclusive hold still
  // show.
  const bool is_held = opened.cuda_error == cuda_error::out_of_memory ||
                       (opened.cuda_error == cuda_error::devices_unavailable &&
                        gpu.compute_mode == "exclusive-process");
  constexpr double own_context_bytes = 1 << 30;
  // On a Grace superchip the host's page cache may lie in the GPU's memory, and counts as used.
  const bool may_hold_cache = host_link == "c2c" && others == 0;
  if (is_held || (device && !may_hold_cache &&
                  device->free_bytes() < 0.95 * gpu.memory_bytes - own_context_bytes)) {
    throw Unsupported("busy: another process holds it or its memory");
  }
  if (!opened.ok()) {
    throw Fault(opened);
  }
  return device;
}

std::vector<Case> plan_for(const Device& device, const Environment& environment) {
  // Two types of a fifth of a second each, twice: a check must be over in seconds.
  Request request{{.suite = Suite::quick, .dtypes = {"f32", "bf16"}}};
  request.compute_seconds = 0.2;
  for (const Benchmark& benchmark : environment.benchmarks) {
    if (benchmark.in_check) {
      request.benchmarks.push_back(benchmark.name);
    }
  }
  request.models = {{"", usable_share(device.free_bytes(), 1)}};
  return make_plan(environment.benchmarks, request);
}

/// Adds the case's headline time. Throws a `Fault` for a finding.
void measure(const Case& measured, Device& device, Evidence& evidence, Examination& examined) {
  report_progress();
  Measurement measurement(measured);
  bool alone = true;
  measure_alone(measured, device, stopping_rule(measured, Suite::quick, 1), measurement,
                [&](const std::function<void()>& load) {
                  // GPUs behind one PCIe switch would halve each other's copies.
                  std::optional<NodeLock> turn;
                  if (measured.row.resource == Resource::host_link) {
                    alone = turn.emplace(2.0).is_ours();
                  }
                  evidence.watch(load, 1, [] { return EvidenceRow{}; });
                });
  evidence.keep(measurement.observations, missing);
  ResultRow row =
      measurement.rows({.case_row = static_cast<int>(examined.cases.size())}).results.at(0);
  if (is_finding(row.status)) {
    throw Fault(
        {row.status, fmt::format("{}: {}", title_of(measured.row), row.message), row.cuda_error});
  }
  if (alone) {
    row.sample_count = 0;
    examined.cases.push_back(measured.rows().at(0));
    examined.measured.results.push_back(row);
  }
}

/// Its row, which all GPUs that ran it share.
int enter_case(const CaseRow& measured, Record& record) {
  const auto known = std::ranges::find(record.cases, pack(measured), pack<CaseRow>);
  const auto row = static_cast<int>(known - record.cases.begin());
  if (known == record.cases.end()) {
    record.cases.push_back(measured);
  }
  return row;
}

}  // namespace

Examination examine(const Gpu& gpu, const Environment& environment) {
  Examination examined;
  examined.gpu.node = node_names({Host::own()}).front();
  enter_gpu(gpu, examined.gpu);
  examined.gpu.placement =
      move_near(cores_near(environment.evidence.pci_devices, gpu.pci_address)).distance;
  const double began = now();
  Evidence evidence(environment.evidence, gpu.uuid);
  evidence.describe(examined.gpu);
  examined.outcome = attempt([&] {
    const std::unique_ptr<Device> device =
        open_unless_busy(gpu, examined.gpu.host_link, evidence, environment);
    for (const Case& planned : plan_for(*device, environment)) {
      measure(planned, *device, evidence, examined);
      // The better of two tries counts.
      if (planned.metrics.front().role != Role::stress) {
        measure(planned, *device, evidence, examined);
      }
    }
  });
  evidence.update(now() - began, true);
  evidence.report(examined.gpu, 0, examined.measured);
  return examined;
}

Record record_of(const NodeRow& node, std::vector<Examination> examinations) {
  Record record{.ranks = std::vector<RankRow>(examinations.size()), .nodes = {node}};
  record.tests_gpus = true;
  int rank = 0;
  for (auto& [outcome, gpu, cases, measured] : examinations) {
    gpu.rank = measured.observer = rank++;
    gpu.node = node.node;
    enter_outcome(outcome, gpu);
    int last_case = -1;
    for (ResultRow& row : measured.results) {
      row.rank = gpu.rank;
      row.case_row = enter_case(cases.at(row.case_row), record);
      // The second try of a case follows the first.
      row.attempt = std::exchange(last_case, row.case_row) == row.case_row ? 2 : 1;
    }
    for (EvidenceRow& reading : measured.evidence) {
      reading.rank = gpu.rank;
    }
    record.describe(gpu);
    record.add(std::move(measured));
  }
  return record;
}

NodeExamination::NodeExamination(const EvidencePaths& paths)
    : root_(paths.root), evidence_(paths, "", true) {}

void NodeExamination::finish(int gpus, Record& record) {
  RankRow host{.rank = static_cast<int>(record.ranks.size()), .node = record.nodes.at(0).node};
  evidence_.describe(host);
  std::vector<network::RankView> views(std::max(gpus, 1), {.node = host.node});
  views.front().ports = read_ports(root_, interface_addresses(), Host::own().hostname);
  network::find_fabric(views, {}, record);

  Measured seen;
  evidence_.update(now() - began_, true);
  evidence_.report(host, 0, seen);
  record.add(std::move(seen));
}

}  // namespace gpumuster
