#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

namespace gpumuster {

/// What stands for a number that is not known. Zero is a value.
constexpr double missing = std::numeric_limits<double>::quiet_NaN();

enum class Status : std::uint8_t { ok, skipped, implausible, wrong, failed, timeout, lost };

constexpr std::string_view name_of(Status status) {
  constexpr std::array names{"ok", "skipped", "implausible", "wrong", "failed", "timeout", "lost"};
  return names.at(static_cast<std::size_t>(status));
}

constexpr bool is_finding(Status status) { return status > Status::skipped; }

struct Outcome {
  Status status = Status::ok;
  std::string message;
  /// The number of the CUDA error behind it, if there is one.
  int cuda_error = 0;

  [[nodiscard]] bool ok() const { return status == Status::ok; }

  static void fields(auto&& visit) {
    visit("status", &Outcome::status);
    visit("message", &Outcome::message);
    visit("cuda_error", &Outcome::cuda_error);
  }
};

/// Of a rank's, a node's or a result's row.
template <class Row>
Outcome outcome_of(const Row& row) {
  return {row.status, row.message, row.cuda_error};
}

template <class Row>
void enter_outcome(const Outcome& outcome, Row& row) {
  row.status = outcome.status;
  row.message = outcome.message;
  row.cuda_error = outcome.cuda_error;
}

}  // namespace gpumuster
