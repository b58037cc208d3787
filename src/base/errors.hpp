#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>

namespace gpumuster {

enum class Exit : std::uint8_t { ok = 0, finding = 1, usage = 2, cut_short = 3 };

/// Wrong usage, launch or input. The message names the cause and the cure, and blames no hardware.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class... Arguments>
[[noreturn]] void refuse(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw UsageError(fmt::format(format, std::forward<Arguments>(arguments)...));
}

/// For the POSIX calls that return -1 and set `errno`.
template <class Result>
Result check_errno(Result result, const char* call) {
  if (result == -1) {
    throw std::system_error(errno, std::generic_category(), call);
  }
  return result;
}

/// For the POSIX calls that return the error's number.
inline void check_error_number(int number, const char* call) {
  if (number != 0) {
    throw std::system_error(number, std::generic_category(), call);
  }
}

}  // namespace gpumuster
