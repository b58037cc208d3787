#pragma once

#include "kernels/exact/accumulator.hpp"
#include "src/cluster/communicator.hpp"

namespace gpumuster {

/// The exact sum of every rank's part, by one MPI reduction.
inline exact::Accumulator sum_exactly(const Communicator& team, const exact::Accumulator& part) {
  // Adding it to zero carries its digits, which leaves room for the other ranks'.
  exact::Accumulator total{};
  exact::add(total, part);
  team.sum_in_place<std::int64_t>(total.words);
  return total;
}

}  // namespace gpumuster
