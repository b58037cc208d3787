#include "src/launch/binding.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "src/base/errors.hpp"
#include "src/base/text.hpp"

namespace gpumuster {
namespace {

class Matcher {
 public:
  explicit Matcher(const std::vector<VisibleGpus>& ranks)
      : ranks_(ranks), chosen_(ranks.size(), -1) {
    for (const bool near_only : {true, false}) {
      for (int rank = 0; rank < std::ssize(ranks); ++rank) {
        take_free(rank, near_only);
      }
    }
    for (int rank = 0; rank < std::ssize(ranks); ++rank) {
      if (std::set<std::string> asked; chosen_[rank] < 0) {
        take_by_moving_others(rank, asked);
      }
    }
  }

  [[nodiscard]] int chosen(int rank) const { return chosen_[rank]; }

  [[nodiscard]] std::vector<int> users_of(const std::string& uuid) const {
    const auto found = users_.find(uuid);
    return found == users_.end() ? std::vector<int>{} : found->second;
  }

  void share_least_used(int rank) {
    take(rank, *std::ranges::min_element(gpus(rank), {},
                                         [&](const Gpu& gpu) { return users_[gpu.uuid].size(); }));
  }

 private:
  [[nodiscard]] const std::vector<Gpu>& gpus(int rank) const { return ranks_[rank].survey.gpus; }

  void take(int rank, const Gpu& gpu) {
    chosen_[rank] = gpu.ordinal;
    users_[gpu.uuid].push_back(rank);
  }

  void take_free(int rank, bool near_only) {
    for (const Gpu& gpu : gpus(rank)) {
      if (chosen_[rank] < 0 && users_[gpu.uuid].empty() &&
          (!near_only || ranks_[rank].near.at(gpu.ordinal) != 0)) {
        take(rank, gpu);
      }
    }
  }

  /// An augmenting path. Its depth is at most the node's number of GPUs.
  bool take_by_moving_others(int rank, std::set<std::string>& asked) {
    for (const Gpu& gpu : gpus(rank)) {
      std::vector<int>& users = users_[gpu.uuid];
      if (asked.insert(gpu.uuid).second &&
          (users.empty() || take_by_moving_others(users.front(), asked))) {
        users.clear();
        take(rank, gpu);
        return true;
      }
    }
    return false;
  }

  const std::vector<VisibleGpus>& ranks_;
  std::vector<int> chosen_;
  std::map<std::string, std::vector<int>> users_;
};

/// CUDA's error for a driver that works and finds no GPU.
constexpr int no_device = 100;

/// What the ranks of one node see together.
class NodeView {
 public:
  explicit NodeView(NodeRow row) : row_(std::move(row)) {}

  void add(const VisibleGpus& rank) {
    const auto& [listed, slices, granted] = rank.assigned;
    has_rank_ = true;
    for (const Gpu& gpu : rank.survey.gpus) {
      seen_.insert(gpu.uuid);
    }
    slices_.insert(slices.begin(), slices.end());
    tried_.insert(listed.begin(), listed.end());
    // The node's count alone proves nothing: a binding or a wrapper may offer the ranks fewer.
    const Outcome& outcome = rank.survey.outcome;
    misses_one_ |=
        (outcome.ok() || outcome.cuda_error == no_device) && std::ssize(rank.survey.gpus) < granted;
  }

  /// Whether it shows fewer GPUs than the user or Slurm says that it has.
  [[nodiscard]] bool shows_too_few(int expect_gpus) const {
    return has_rank_ && shown() < expected(expect_gpus);
  }

  [[nodiscard]] NodeRow row(const Matcher& matcher, int expect_gpus) const {
    NodeRow row = row_;
    row.gpus_seen = shown();
    row.gpus_expected = expected(expect_gpus);
    std::set<std::string> untested = hidden();
    std::ranges::copy_if(seen_, std::inserter(untested, untested.end()),
                         [&](const std::string& uuid) { return matcher.users_of(uuid).empty(); });
    row.untested = fmt::format("{}", fmt::join(untested, ","));
    if (shows_too_few(expect_gpus)) {
      row.status = Status::failed;
      row.message = too_few_gpus(row.gpus_seen, row.gpus_expected);
    }
    return row;
  }

 private:
  /// The slices that no rank could look at.
  [[nodiscard]] std::set<std::string> hidden() const {
    std::set<std::string> slices = slices_;
    std::erase_if(slices, [&](const std::string& slice) {
      return seen_.contains(slice) || tried_.contains(slice);
    });
    return slices;
  }

  [[nodiscard]] int shown() const { return static_cast<int>(seen_.size() + hidden().size()); }

  [[nodiscard]] int expected(int expect_gpus) const {
    return std::max(expect_gpus,
                    misses_one_ ? row_.gpus_allocated : std::min(row_.gpus_allocated, shown()));
  }

  NodeRow row_;
  std::set<std::string> seen_;
  std::set<std::string> slices_;
  std::set<std::string> tried_;
  bool has_rank_ = false;
  bool misses_one_ = false;
};

std::map<std::string, NodeView> views_of(const std::vector<VisibleGpus>& ranks,
                                         const std::vector<NodeRow>& allocated) {
  std::map<std::string, NodeView> nodes;
  for (const NodeRow& row : allocated) {
    nodes.emplace(row.node, row);
  }
  for (const VisibleGpus& rank : ranks) {
    nodes.try_emplace(rank.node, NodeRow{.node = rank.node}).first->second.add(rank);
  }
  return nodes;
}

void check_no_sharing(const std::vector<VisibleGpus>& ranks, const Matcher& matcher) {
  for (int rank = 0; rank < std::ssize(ranks); ++rank) {
    if (matcher.chosen(rank) < 0) {
      continue;
    }
    const std::string& uuid = ranks[rank].survey.gpus.at(matcher.chosen(rank)).uuid;
    if (std::vector<int> users = matcher.users_of(uuid); users.size() > 1) {
      std::ranges::sort(users);
      if (const AssignedGpus& assigned = ranks[rank].assigned;
          assigned.listed.empty() && !assigned.slices.empty()) {
        refuse(
            "ranks {} on {} would share {}, since CUDA does not show a process every MIG slice. "
            "Start one rank for each, with CUDA_VISIBLE_DEVICES={}",
            ranges_text(users), ranks[rank].node, uuid, fmt::join(assigned.slices, ","));
      }
      refuse(
          "ranks {} on {} would share {}. Start one rank for each GPU, with srun if the job has "
          "--gpus-per-task; or allow it with --share-gpu. If the node has lost a GPU, "
          "--expect-gpus makes that a finding",
          ranges_text(users), ranks[rank].node, uuid);
    }
  }
}

}  // namespace

void refuse_without_gpus(const Survey& survey) {
  refuse("no GPU found: {}. To measure the host instead, add --device cpu", survey.advice);
}

std::string too_few_gpus(int seen, int expected) {
  return fmt::format(
      "it shows {} of the {} GPUs expected; likely cause: a GPU fell off the bus, or the job did "
      "not ask for all",
      seen, expected);
}

std::vector<std::string> node_names(const std::vector<Host>& hosts) {
  // mpirun can hand the first node's environment to all.
  std::map<std::string, std::set<std::string>> claimants;
  for (const Host& host : hosts) {
    claimants[host.given_name].insert(host.hostname);
  }
  std::vector<std::string> names;
  names.reserve(hosts.size());
  for (const Host& host : hosts) {
    const bool trusted = !host.given_name.empty() && claimants[host.given_name].size() == 1;
    names.push_back(trusted ? host.given_name : host.hostname);
  }
  return names;
}

Binding bind_gpus(const std::vector<VisibleGpus>& ranks, const BindingRules& rules,
                  const std::vector<NodeRow>& allocated) {
  const std::map<std::string, NodeView> nodes = views_of(ranks, allocated);
  const auto shows_too_few = [&](const VisibleGpus& rank) {
    return nodes.at(rank.node).shows_too_few(rules.expect_gpus);
  };
  if (std::ranges::all_of(ranks, [&](const VisibleGpus& rank) {
        return rank.survey.finds_nothing() && !shows_too_few(rank);
      })) {
    refuse_without_gpus(ranks.front().survey);
  }

  Matcher matcher(ranks);
  Binding binding{.ranks = std::vector<Assignment>(ranks.size())};
  for (int rank = 0; rank < std::ssize(ranks); ++rank) {
    const Survey& survey = ranks[rank].survey;
    if (matcher.chosen(rank) >= 0) {
      continue;
    }
    if (!survey.outcome.ok()) {
      binding.ranks[rank].outcome = survey.outcome;
    } else if (survey.gpus.empty() || (!rules.share_gpu && shows_too_few(ranks[rank]))) {
      binding.ranks[rank].outcome = {Status::failed,
                                     "no GPU is left for this rank, since its node shows too few"};
    } else {
      matcher.share_least_used(rank);
    }
  }
  if (!rules.share_gpu) {
    check_no_sharing(ranks, matcher);
  }

  for (int rank = 0; rank < std::ssize(ranks); ++rank) {
    if (const int gpu = matcher.chosen(rank); gpu >= 0) {
      const std::string& uuid = ranks[rank].survey.gpus.at(gpu).uuid;
      binding.ranks[rank] = {.gpu = gpu,
                             .sharers = static_cast<int>(matcher.users_of(uuid).size())};
    }
  }
  for (const auto& [name, node] : nodes) {
    binding.nodes.push_back(node.row(matcher, rules.expect_gpus));
  }
  return binding;
}

}  // namespace gpumuster
