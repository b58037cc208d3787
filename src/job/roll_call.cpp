#include "src/job/roll_call.hpp"

#include <algorithm>

namespace gpumuster {

// A meeting idles a GPU for up to one sample of the slowest, so they are seconds apart.
RollCall::RollCall(Job& job, double deadline)
    : job_(job), interval_(std::min(deadline / 10, 5.0)) {}

void RollCall::note_progress() {
  if (now() - met_ >= interval_) {
    meet(true);
  }
}

void RollCall::wait_for_the_rest() {
  while (meet(false)) {
  }
}

bool RollCall::meet(bool is_at_work) {
  const bool is_any_at_work = job_.world().max(is_at_work ? 1 : 0) != 0;
  job_.renew_deadline();
  met_ = now();
  return is_any_at_work;
}

}  // namespace gpumuster
