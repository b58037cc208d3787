// A rank that waits for others spins, and at best yields. The tests run dozens of ranks on a few
// cores, so with FAKE_SLEEPING_YIELD this takes the place of the C library's call, and sleeps.
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <thread>

#include "src/base/variables.hpp"

extern "C" int sched_yield() noexcept {
  static const bool sleeps = gpumuster::variable("FAKE_SLEEPING_YIELD") == "1";
  if (!sleeps) {
    return static_cast<int>(syscall(SYS_sched_yield));
  }
  std::this_thread::sleep_for(std::chrono::microseconds(200));
  return 0;
}
