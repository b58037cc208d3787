#include "src/base/streams.hpp"
#include "src/commands/commands.hpp"
#include "src/evidence/driver/mig_slices.hpp"
#include "src/job/rank_setup.hpp"
#include "src/launch/assigned_gpus.hpp"
#include "src/launch/binding.hpp"

namespace gpumuster {
namespace {

/// None where the driver fails or hangs, which is for a rank to report as a finding.
std::vector<std::string> gpus_to_test(const BindOptions& options, const Environment& environment) {
  const Prober prober = prober_for(options, environment);
  const AssignedGpus assigned = AssignedGpus::own();
  const Survey survey = survey_of(assigned, prober);
  if (survey.finds_nothing() && options.rules.expect_gpus == 0) {
    refuse_without_gpus(survey);
  }
  if (assigned.lists_slices()) {
    return assigned.listed;
  }
  std::vector<std::string> uuids;
  for (const Gpu& gpu : survey.gpus) {
    if (assigned.listed.empty() && is_mig_slice(gpu.uuid)) {
      if (auto all = slices_beside(gpu.uuid, environment.evidence.nvml_library); !all.empty()) {
        return all;
      }
    }
    uuids.push_back(gpu.uuid);
  }
  return uuids;
}

}  // namespace

Exit execute(const GpuListOptions& options, const Invocation& invocation) {
  if (options.bind.device == Where::gpu) {
    for (const std::string& uuid : gpus_to_test(options.bind, invocation.environment)) {
      print_to_stdout(uuid + "\n");
    }
  }
  return Exit::ok;
}

}  // namespace gpumuster
