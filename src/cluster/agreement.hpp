#pragma once

#include <functional>

#include "src/base/errors.hpp"
#include "src/cluster/communicator.hpp"

namespace gpumuster {

/// Runs `step` on every rank. If it throws a `UsageError` on any, all throw the lowest such
/// rank's, so that they leave together and the message is printed once.
inline void agree_on(const Communicator& world, const std::function<void()>& step) {
  std::string refusal;
  try {
    step();
  } catch (const UsageError& error) {
    refusal = error.what();
  }
  const int lowest = -world.max(refusal.empty() ? -world.size() : -world.rank());
  if (lowest < world.size()) {
    throw UsageError(unpack<std::string>(world.broadcast(pack(refusal), lowest)));
  }
}

/// Every rank's `value`, on the root alone.
template <class T>
std::vector<T> gather_values(const Communicator& world, const T& value, int root = 0) {
  std::vector<T> values;
  world.gather(pack(value), root,
               [&](std::span<const char> bytes) { values.push_back(unpack<T>(bytes)); });
  return values;
}

/// Rank 0's `value`, on every rank.
template <class T>
T from_first_rank(const Communicator& world, const T& value) {
  return unpack<T>(world.broadcast(pack(value)));
}

}  // namespace gpumuster
