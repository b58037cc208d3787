#include <algorithm>
#include <list>

#include "src/base/clock.hpp"
#include "src/commands/commands.hpp"
#include "src/device/child_process.hpp"
#include "src/device/diagnosis.hpp"
#include "src/device/visibility.hpp"
#include "src/health/examine.hpp"
#include "src/health/printing.hpp"
#include "src/job/seat.hpp"

namespace gpumuster {
namespace {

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
std::vector<Examination> examine_all(const std::vector<Gpu>& gpus, double seconds) {
  std::list<ChildProcess> children;
  for (const Gpu& gpu : gpus) {
    children.emplace_back(own_program(), child_arguments(gpu), std::vector{only_visible(gpu)});
  }
  std::vector<Examination> examined;
  for (ChildProcess& child : children) {
    Examination& result = examined.emplace_back();
    enter_gpu(gpus[examined.size() - 1], result.gpu);
    if (const Outcome outcome =
            attempt([&] { result = unpack<Examination>(child.finish(seconds)); });
        !outcome.ok()) {
      result.outcome = outcome;
    }
  }
  return examined;
}

}  // namespace

Exit execute(const CheckOptions& options, const Invocation& invocation) {
  const Environment& environment = invocation.environment;
  if (!options.child_for.empty()) {
    become_child();
    answer_parent(pack(examine(
        unpack<Gpu>(Bytes(options.child_for.begin(), options.child_for.end())), environment)));
    return Exit::ok;
  }
  const double start = now();
  environment.check_can_use_gpus();
  const Survey survey = Prober(environment.probe, options.deadline).survey();
  if (survey.finds_nothing && options.expect_gpus == 0) {
    refuse("no GPU found: {}. If this node should have some, say how many with --expect-gpus",
           survey.outcome.message);
  }
  const std::vector<Examination> gpus =
      examine_all(survey.gpus, options.deadline - (now() - start));

  std::string node_fault = survey.outcome.message;
  if (survey.outcome.ok() && std::ssize(gpus) < options.expect_gpus) {
    node_fault = too_few_gpus(static_cast<int>(gpus.size()), options.expect_gpus);
  }
  const bool failed = !node_fault.empty() || std::ranges::any_of(gpus, [](const Examination& gpu) {
    return judge_health(gpu).verdict == "fail";
  });
  const std::string node = node_names({Host::own()}).front();
  options.json ? print_json(node, node_fault, gpus, failed) : print_lines(node, node_fault, gpus);
  return failed ? Exit::finding : Exit::ok;
}

}  // namespace gpumuster
