// What `check` learns of the links between a node's GPUs.
#pragma once

#include <string>
#include <vector>

#include "src/job/environment.hpp"
#include "src/record/record.hpp"

namespace gpumuster {

struct PeerRequest {
  std::vector<Gpu> gpus;
  /// On the clock of `now`, after which nothing more is begun.
  double until = 0;

  static void fields(auto&& visit) {
    visit("gpus", &PeerRequest::gpus);
    visit("until", &PeerRequest::until);
  }
};

/// Its rows number the GPUs as the request does.
struct PeerCopies {
  std::vector<ResultRow> results;
  /// `skipped` if it did not get to try every pair.
  Outcome outcome;

  static void fields(auto&& visit) {
    visit("results", &PeerCopies::results);
    visit("outcome", &PeerCopies::outcome);
  }
};

/// Copies from every GPU to each other one that it can reach, one at a time and in this process.
/// `on_progress` is called before each step.
PeerCopies copy_between(const PeerRequest& request, const Environment& environment,
                        const std::function<void()>& on_progress);

/// Adds them to a node's record. `ranks` are those of the request's GPUs.
void enter_peer_copies(PeerCopies copies, const std::vector<int>& ranks, Record& record);

}  // namespace gpumuster
