#pragma once

#include <string>

#include "src/base/status.hpp"

namespace gpumuster {

struct NodeRow {
  std::string node;
  int gpus_seen = 0;
  int gpus_expected = 0;
  std::string untested;
  Status status = Status::ok;
  std::string message;
  /// What the batch system gave the job on this node; 0 where that is not known.
  int gpus_allocated = 0;
  /// The number of the CUDA error behind the status, or 0.
  int cuda_error = 0;

  static void fields(auto&& visit) {
    visit("node", &NodeRow::node);
    visit("gpus_seen", &NodeRow::gpus_seen);
    visit("gpus_expected", &NodeRow::gpus_expected);
    visit("untested", &NodeRow::untested);
    visit("status", &NodeRow::status);
    visit("message", &NodeRow::message);
    visit("gpus_allocated", &NodeRow::gpus_allocated);
    visit("cuda_error", &NodeRow::cuda_error);
  }
};

}  // namespace gpumuster
