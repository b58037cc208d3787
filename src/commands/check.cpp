#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <list>

#include "src/base/clock.hpp"
#include "src/base/streams.hpp"
#include "src/commands/commands.hpp"
#include "src/device/child_process.hpp"
#include "src/device/diagnosis.hpp"
#include "src/device/prober.hpp"
#include "src/device/visibility.hpp"
#include "src/job/examine.hpp"
#include "src/job/peer_examination.hpp"
#include "src/job/provenance.hpp"
#include "src/job/rank_setup.hpp"
#include "src/launch/assigned_gpus.hpp"
#include "src/output/check_metrics.hpp"
#include "src/output/check_output.hpp"
#include "src/output/output_file.hpp"
#include "src/site/site_file.hpp"

namespace gpumuster {
namespace {

/// Without persistence mode the driver takes seconds for each GPU. Slurm gives a health check 60.
constexpr double seconds_to_survey = 35;
constexpr double seconds_for_a_step = 8;

/// So that a check of eight GPUs takes under 10 s in all.
constexpr double copies_end_after_seconds = 9;
/// But a node whose driver starts slowly still gets its links tested.
constexpr double least_seconds_for_copies = 4;

/// A child is handed its GPUs' description, since a survey of its own would take a second.
std::vector<std::string> child_arguments(const char* flag, const Bytes& request) {
  std::vector<std::string> arguments{"check", flag};
  for (const char byte : request) {
    arguments.push_back(std::to_string(static_cast<unsigned char>(byte)));
  }
  return arguments;
}

/// All at once, each in a process of its own, so that one that hangs costs only its own line.
std::vector<Examination> examine_all(const std::vector<Gpu>& gpus, double seconds,
                                     bool for_each_step) {
  std::list<ChildProcess> children;
  for (const Gpu& gpu : gpus) {
    Gpu alone = gpu;
    alone.ordinal = 0;
    children.emplace_back(own_program(), child_arguments("--child-for", pack(alone)),
                          std::vector{only_visible(gpu)});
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

/// Among the GPUs that have just worked by themselves, in a process that may hang in their place.
/// `seconds_left` is missing unless the user has set a deadline.
void examine_links(const std::vector<Gpu>& gpus, double until, double seconds_left,
                   Record& record) {
  PeerRequest request{.until = std::fmin(until, now() + seconds_left - 1)};
  std::vector<int> ranks;
  // It must not see a GPU that may hang.
  std::vector<std::string> visible;
  for (const RankRow& rank : record.ranks) {
    if (rank.status == Status::ok && !is_mig_slice(rank.gpu_uuid)) {
      request.gpus.push_back(gpus.at(rank.rank));
      visible.push_back(visible_entry(request.gpus.back()));
      request.gpus.back().ordinal = static_cast<int>(ranks.size());
      ranks.push_back(rank.rank);
    }
  }
  if (ranks.size() < 2) {
    return;
  }
  const bool is_fixed = !std::isnan(seconds_left);
  PeerCopies copies;
  if (const Outcome outcome = attempt([&] {
        ChildProcess child(own_program(), child_arguments("--child-between", pack(request)),
                           {fmt::format("CUDA_VISIBLE_DEVICES={}", fmt::join(visible, ","))});
        copies = unpack<PeerCopies>(
            child.finish(is_fixed ? seconds_left : seconds_for_a_step, !is_fixed));
      });
      !outcome.ok()) {
    // Neither a crash nor a deadline that was nearly spent says anything of the hardware.
    const bool hangs = outcome.status == Status::timeout && !(seconds_left < seconds_for_a_step);
    copies.outcome = {hangs ? Status::timeout : Status::skipped, outcome.message};
  }
  enter_peer_copies(std::move(copies), ranks, record);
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
  const bool lacks_a_clause =
      std::ranges::count(health.clauses, Fulfilment::not_checked, &Clause::outcome) > 0;
  const NodeRow& node = record.nodes.at(0);
  return std::ranges::any_of(health.gpus, is_undecided) || lacks_a_clause ||
                 node.gpus_seen < node.gpus_expected || record.leaves_something_untested()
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
  if (const std::vector<int>& request = options.child_between; !request.empty()) {
    become_child();
    answer_parent(pack(copy_between(unpack<PeerRequest>(Bytes(request.begin(), request.end())),
                                    environment, report_progress)));
    return Exit::ok;
  }
  const double start = now();
  const bool is_fixed = options.deadline > 0;
  environment.check_can_use_gpus();
  environment.use_kernel_log(options.kernel_log);
  const Site site = options.site.empty() ? Site() : read_site(options.site);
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
  examine_links(survey.gpus,
                std::fmax(start + copies_end_after_seconds, now() + least_seconds_for_copies),
                is_fixed ? start + options.deadline - now() : missing, record);
  host.finish(std::max(static_cast<int>(gpus.size()), options.expect_gpus), record);
  const NodeHealth health = judge_node(record, site);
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
      record.provenance.emplace_back("command", "check");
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
