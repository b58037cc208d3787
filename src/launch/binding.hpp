// Which rank gets which GPU. It goes by what each rank really sees, and by UUID, because
// launchers' local ranks, CUDA's ordinals and MPI's idea of a node all mislead on real clusters.
#pragma once

#include <string>
#include <vector>

#include "src/launch/assigned_gpus.hpp"
#include "src/launch/launch.hpp"
#include "src/record/gpu.hpp"
#include "src/record/node_row.hpp"

namespace gpumuster {

/// What one rank sees.
struct VisibleGpus {
  std::string node;
  Survey survey;
  /// For each of its GPUs, whether the rank may run on cores near it.
  std::vector<int> near;
  AssignedGpus assigned;

  static void fields(auto&& visit) {
    visit("node", &VisibleGpus::node);
    visit("survey", &VisibleGpus::survey);
    visit("near", &VisibleGpus::near);
    visit("assigned", &VisibleGpus::assigned);
  }
};

struct Assignment {
  /// The ordinal among the rank's GPUs, or -1 with the reason in `outcome`.
  int gpu = -1;
  /// How many ranks have that GPU.
  int sharers = 1;
  Outcome outcome;

  static void fields(auto&& visit) {
    visit("gpu", &Assignment::gpu);
    visit("sharers", &Assignment::sharers);
    visit("outcome", &Assignment::outcome);
  }
};

struct BindingRules {
  bool share_gpu = false;
  /// For each node; 0 for no expectation.
  int expect_gpus = 0;
};

struct Binding {
  std::vector<Assignment> ranks;
  std::vector<NodeRow> nodes;
};

std::string too_few_gpus(int seen, int expected);

/// Throws the `UsageError` for a survey that finds nothing.
[[noreturn]] void refuse_without_gpus(const Survey& survey);

/// Each rank's node: the name that it was given, unless ranks on other hosts claim that name too.
std::vector<std::string> node_names(const std::vector<Host>& hosts);

/// A node's ranks take its GPUs in order, near ones first. Throws a `UsageError` if the launch
/// leaves no right binding. The rows of `allocated` come back with what the ranks saw.
Binding bind_gpus(const std::vector<VisibleGpus>& ranks, const BindingRules& rules,
                  const std::vector<NodeRow>& allocated = {});

}  // namespace gpumuster
