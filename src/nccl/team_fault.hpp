#pragma once

#include <stdexcept>
#include <string>

#include "src/base/status.hpp"

namespace gpumuster {

/// Work that ranks do together went wrong. The rank that notices need not be the cause, so this
/// is held against the team, and against none of its members.
class TeamFault : public std::runtime_error {
 public:
  TeamFault(Status status, const std::string& message)
      : std::runtime_error(message), status_(status) {}
  [[nodiscard]] Status status() const { return status_; }

 private:
  Status status_;
};

}  // namespace gpumuster
