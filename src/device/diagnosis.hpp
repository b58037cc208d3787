// From an error to a status and its likely cause. docs/troubleshooting.md has the cures.
#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include "src/base/status.hpp"

namespace gpumuster {

/// The work ended without an error, but its result is not the right one.
class WrongResult : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An outcome that is known already, on its way up as an exception.
class Fault : public std::runtime_error {
 public:
  explicit Fault(const Outcome& outcome)
      : std::runtime_error(outcome.message),
        status_(outcome.status),
        cuda_error_(outcome.cuda_error) {}
  [[nodiscard]] Status status() const { return status_; }
  [[nodiscard]] int cuda_error() const { return cuda_error_; }

 private:
  Status status_;
  int cuda_error_;
};

/// CUDA's error numbers, which are the same in every release.
namespace cuda_error {
constexpr int out_of_memory = 2;
constexpr int stub_library = 34;
constexpr int insufficient_driver = 35;
constexpr int devices_unavailable = 46;
constexpr int no_device = 100;
}  // namespace cuda_error

/// `message` with the likely cause of that CUDA error after it, where one is known.
std::string with_likely_cause(const std::string& message, int cuda_error);

/// What the exception that is being handled means for a result row.
Outcome current_failure();

/// Runs `work`, and turns whatever it throws into an outcome.
template <class Work>
Outcome attempt(Work&& work) {
  try {
    std::forward<Work>(work)();
    return {};
  } catch (...) {
    return current_failure();
  }
}

}  // namespace gpumuster
