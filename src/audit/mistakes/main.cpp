#include <cstdio>
#include <map>
#include <string>

#include "src/audit/mistakes/tasks.hpp"
#include "src/base/errors.hpp"
#include "src/device/child_process.hpp"

namespace gpumuster::mistakes {
namespace {

Demonstration demonstrate(const std::string& task) {
  const std::map<std::string, Figures (*)()> tasks{{"unsynced-timer", unsynced_timer},
                                                   {"above-peak", above_peak},
                                                   {"async-calls", async_calls},
                                                   {"stream-order", stream_order},
                                                   {"cold-start", cold_start},
                                                   {"warm-start", warm_start},
                                                   {"late-start", late_start},
                                                   {"hidden-start", hidden_start},
                                                   {"reset-in-loop", reset_in_loop},
                                                   {"first-run-ptx", first_run_ptx},
                                                   {"first-run-native", first_run_native},
                                                   {"racy-reduction", racy_reduction},
                                                   {"divergent-constant", divergent_constant},
                                                   {"textbook-dot", textbook_dot}};
  try {
    return {.figures = tasks.at(task)()};
  } catch (const std::runtime_error& error) {
    return {.error = error.what()};
  }
}

}  // namespace
}  // namespace gpumuster::mistakes

int main(int count, char** arguments) try {
  gpumuster::become_child();
  gpumuster::answer_parent(
      gpumuster::pack(gpumuster::mistakes::demonstrate(count == 2 ? arguments[1] : "")));
  return 0;
} catch (const std::exception& error) {
  static_cast<void>(std::fprintf(stderr, "gpumuster-mistakes: %s\n", error.what()));
  return static_cast<int>(gpumuster::Exit::usage);
}
