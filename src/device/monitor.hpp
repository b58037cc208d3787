#pragma once

#include <functional>
#include <thread>
#include <vector>

#include "src/results/rows.hpp"

namespace gpumuster {

/// Reads a GPU's sensors on a thread of its own, for as long as it lives. The first reading comes
/// once the load has had time to raise the clocks and the link, or at its end if it is shorter.
class Monitor {
 public:
  /// `rows` belongs to the monitor's thread until the monitor is destroyed.
  Monitor(std::vector<EvidenceRow>& rows, std::function<EvidenceRow()> read);

 private:
  std::jthread thread_;
};

}  // namespace gpumuster
