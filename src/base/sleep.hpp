#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>

namespace gpumuster {

/// True if it slept the whole time.
inline bool sleep_unless_stopped(const std::stop_token& stop, double seconds) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  return !std::condition_variable_any().wait_for(lock, stop, std::chrono::duration<double>(seconds),
                                                 [&] { return stop.stop_requested(); });
}

}  // namespace gpumuster
