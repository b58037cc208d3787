#include "src/evidence/monitor.hpp"

#include <algorithm>
#include <utility>

#include "src/base/sleep.hpp"

namespace gpumuster {

Monitor::Monitor(std::function<void()> read, double least_pause)
    : thread_([read = std::move(read), least_pause](const std::stop_token& stop) {
        sleep_unless_stopped(stop, 0.05);
        read();
        // The pause grows, since a GPU changes most as it warms.
        double pause = 0.25;
        while (sleep_unless_stopped(stop, std::max(pause, least_pause))) {
          read();
          pause = std::min(1.03 * pause, 5.0);
        }
      }) {}

}  // namespace gpumuster
