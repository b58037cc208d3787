#pragma once

#include <functional>
#include <thread>

namespace gpumuster {

/// Reads a GPU's sensors on a thread of its own, for as long as it lives. The first reading comes
/// once the load has had time to raise the clocks and the link, or at its end if it is shorter.
class Monitor {
 public:
  explicit Monitor(std::function<void()> read, double least_pause = 0);

 private:
  std::jthread thread_;
};

}  // namespace gpumuster
