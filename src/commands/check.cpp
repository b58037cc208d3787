#include <algorithm>
#include <list>

#include "src/base/clock.hpp"
#include "src/base/streams.hpp"
#include "src/commands/commands.hpp"
#include "src/device/child_process.hpp"
#include "src/device/diagnosis.hpp"
#include "src/device/prober.hpp"
#include "src/device/visibility.hpp"
#include "src/job/examine.hpp"
#include "src/job/provenance.hpp"
#include "src/job/rank_setup.hpp"
#include "src/launch/assigned_gpus.hpp"
#include "src/output/check_metrics.hpp"
#include "src/output/check_output.hpp"
#include "src/output/output_file.hpp"

namespace gpumuster {
namespace {

/// Without persistence mode the driver takes seconds for each GPU. Slurm gives a health check 60.
constexpr double seconds_to_survey = 35;
constexpr double seconds_for_a_step = 8;

/// A child is handed its GPU's description, since a survey of its own would take a second.
std::vector<std::string> child_arguments(Gpu gpu) {
  gpu.ordinal = 0;
  std::vector<std::string> arguments{"check", "--child-for"};
  for (const char byte : pack(gpu)) {
    arguments.push_back(std::to_string(static_cast<unsigned char>(byte)));
  }
  return arguments;
}

/// All at once, each in a process of its own, so that one that hangs costs only its own line.
std::vector<Examination> examine_all(const std::vector<Gpu>& gpus, double seconds,
                                     bool for_each_step) {
  std::list<ChildProcess> children;
  for (const Gpu& gpu : gpus) {
    children.emplace_back(own_program(), child_arguments(gpu), std::vector{only_visible(gpu)});
  }
  std::vector<Examination> examined;
  for (ChildProcess& child : children) {
    Examination& result = examined.emplace_back();
    enter_gpu(gpus[examined.size() - 1], result.gpu);
    if (const Outcome outcome =
            attempt([&] { result = unpack<Examination>(child.finish(seconds, for_each_step)); });
        !outcome.ok()) {
      result.outcome = outcome;
    }
  }
  return examined;
}

/// Null unless all that failed is the fault of the build or the set-up, which must cost no node.
const Finding* set_up_fault_among(const NodeHealth& health) {
  const bool others_start =
      std::ranges::any_of(health.gpus, [](const GpuHealth& gpu) { return !gpu.rates.empty(); });
  const auto is_of_set_up = [&](const Finding& finding) {
    return blames_set_up(finding.set_up, others_start);
  };
  const auto first = std::ranges::find_if(health.findings, is_of_set_up);
  if (first != health.findings.end() &&
      std::ranges::all_of(health.findings, [&](const Finding& finding) {
        return finding.verdict != Verdict::fail || is_of_set_up(finding);
      })) {
    return &*first;
  }
  return nullptr;
}

Exit exit_status_of(const Record& record, const NodeHealth& health) {
  if (health.verdict == Verdict::fail) {
    return Exit::finding;
  }
  const auto is_undecided = [](const GpuHealth& gpu) {
    return gpu.ruling.verdict == Verdict::skipped || gpu.ruling.verdict == Verdict::inconclusive;
  };
  return std::ranges::any_of(health.gpus, is_undecided) || record.leaves_something_untested()
             ? Exit::cut_short
             : Exit::ok;
}

std::string answer_in(CheckFormat format, const Record& record, const NodeHealth& health) {
  if (format == CheckFormat::prometheus) {
    return check_metrics(record, health, std::time(nullptr));
  }
  return format == CheckFormat::json ? check_json(record, health) : check_lines(record, health);
}

}  // namespace

Exit execute(const CheckOptions& options, const Invocation& invocation) {
  Environment environment = invocation.environment;
  if (!options.child_for.empty()) {
    become_child();
    answer_parent(pack(examine(
        unpack<Gpu>(Bytes(options.child_for.begin(), options.child_for.end())), environment)));
    return Exit::ok;
  }
  const double start = now();
  const bool is_fixed = options.deadline > 0;
  environment.check_can_use_gpus();
  environment.use_kernel_log(options.kernel_log);
  std::optional<OutputFile> file;
  if (options.output) {
    file.emplace(*options.output, true).check_usable();
  }
  std::optional<OutputFile> results_file;
  if (options.save) {
    results_file.emplace(*options.save, true).check_usable();
  }
  const Provenance provenance = results_file ? provenance_of(invocation.arguments) : Provenance{};
  const std::string name = node_names({Host::own()}).front();
  NodeExamination host(environment.evidence_on(name));
  const Prober prober(environment.probe, is_fixed ? options.deadline : seconds_to_survey);
  const Survey survey = survey_of(AssignedGpus::own(), prober);
  if (survey.finds_nothing() && options.expect_gpus == 0) {
    refuse("no GPU found: {}. If this node should have some, say how many with --expect-gpus",
           survey.advice);
  }
  // The children start the driver for their GPUs one after another, as the survey has just done.
  const double surveying = now() - start;
  const std::vector<Examination> gpus = examine_all(
      survey.gpus, is_fixed ? options.deadline - surveying : seconds_for_a_step + 2 * surveying,
      !is_fixed);

  NodeRow node{.node = name,
               .gpus_seen = static_cast<int>(gpus.size()),
               .gpus_expected = options.expect_gpus};
  enter_outcome(survey.outcome, node);
  if (survey.outcome.ok() && std::ssize(gpus) < options.expect_gpus) {
    node.status = Status::failed;
    node.message = too_few_gpus(static_cast<int>(gpus.size()), options.expect_gpus);
  }
  Record record = record_of(node, gpus);
  host.finish(std::max(static_cast<int>(gpus.size()), options.expect_gpus), record);
  const NodeHealth health = judge_node(record);
  const std::string answer = answer_in(options.format, record, health);
  const Finding* const set_up_fault = set_up_fault_among(health);
  const Exit status = set_up_fault != nullptr ? Exit::usage : exit_status_of(record, health);
  if (set_up_fault != nullptr) {
    complain(set_up_fault->message + ". No hardware is blamed");
  } else {
    fmt::print("{}", file ? check_lines(record, health) : answer);
  }
  try {
    if (file && set_up_fault == nullptr) {
      file->save_text(answer);
    }
    if (results_file) {
      record.provenance = provenance;
      enter_libraries(library_versions(), record.cases);
      record.complete = true;
      results_file->save(record);
    }
  } catch (const std::runtime_error& failure) {
    complain(fmt::format("{}; give a path where there is room to write", failure.what()));
    return status == Exit::finding ? status : Exit::usage;
  }
  return status;
}

}  // namespace gpumuster
