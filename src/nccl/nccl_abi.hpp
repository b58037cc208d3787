// The part of NCCL's binary interface that gpumuster calls, as it has been since NCCL 2.14. So a
// build needs no NCCL. tests/tools/bare_nccl.cpp holds this against the header.
#pragma once

#include <cstddef>

namespace gpumuster::nccl {

using Result = int;
using Handle = struct OpaqueCommunicator*;
using Stream = void*;

constexpr int oldest_version = 21400;
constexpr Result success = 0;
constexpr Result in_progress = 7;
constexpr int add = 0;

// NOLINTNEXTLINE(performance-enum-size): NCCL takes an int.
enum class Type : int { int64 = 4, float32 = 7, float64 = 8 };

struct UniqueId {
  char bytes[128];
};

/// Later releases take their defaults for what they have added.
struct Config {
  std::size_t size = sizeof(Config);
  unsigned magic = 0xcafebeef;
  unsigned version = oldest_version;
  int blocking = 0;
  /// The struct's padding, where later releases have a setting. This value leaves it unset.
  int unset = -2147483647 - 1;
};

}  // namespace gpumuster::nccl
