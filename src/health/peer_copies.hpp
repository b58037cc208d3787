// Holds the copies between a node's GPUs against what their links should carry, as
// analysis/gpumuster/checks/gpu_links/copy_rates.py does.
#pragma once

#include <map>
#include <vector>

#include "src/health/rates.hpp"

namespace gpumuster {

struct CopyFault {
  /// The GPU at fault, or -1 for the node.
  int rank = -1;
  /// The GPUs whose copies showed it.
  std::vector<int> ranks;
  /// How much longer than expected they took, as a share. Missing for a wrong result.
  double excess = missing;
  Symptom symptom;
};

struct CopyHealth {
  /// For each rank that sent any, its best copy.
  std::map<int, Rate> best;
  std::vector<CopyFault> faults;
};

CopyHealth judge_peer_copies(const Record& record);

}  // namespace gpumuster
