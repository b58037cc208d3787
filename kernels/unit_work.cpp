#include "kernels/unit_work.hpp"

#include <stdexcept>

namespace gpumuster::units {
namespace {

template <Unit Which>
std::uint64_t sum_of_threads(Task task) {
  std::uint64_t sum = 0;
  for (int thread = 0; thread < threads; ++thread) {
    sum += own_part<Which>(task, thread);
  }
  return sum;
}

std::uint64_t sum_of_patterns(Task task, int words) {
  std::uint64_t sum = 0;
  for (int round = 0; round < task.rounds; ++round) {
    for (int word = 0; word < words; ++word) {
      sum += weighted(pattern_at(task.seed, round, word), round, word);
    }
  }
  return sum;
}

std::uint64_t sum_of_tile_products(Task task) {
  std::vector<int> elements(std::size_t{tiles} * tile_size);
  for (std::size_t index = 0; index < elements.size(); ++index) {
    elements[index] = tile_element(task.seed, static_cast<int>(index));
  }
  const auto of_warp = [&](int warp, int round, int row, int column) {
    int element = 0;
    for (int product = 0; product < products_in_round; ++product) {
      // The left tile is stored by row, and the right one by column.
      const int left = left_tile(warp, product) * tile_size + row * tile_side;
      const int right = right_tile(round, product) * tile_size + column * tile_side;
      for (int k = 0; k < tile_side; ++k) {
        element += elements[left + k] * elements[right + k];
      }
    }
    return of_element(static_cast<float>(element));
  };
  std::uint64_t sum = 0;
  for (int round = 0; round < task.rounds; ++round) {
    for (int index = 0; index < threads / 32 * tile_size; ++index) {
      sum += of_warp(index / tile_size, round, index % tile_size / tile_side, index % tile_side);
    }
  }
  return sum;
}

}  // namespace

std::uint64_t right_answer(Task task, int shared_words) {
  switch (task.unit) {
    case Unit::f32:
      return sum_of_threads<Unit::f32>(task);
    case Unit::f64:
      return sum_of_threads<Unit::f64>(task);
    case Unit::integer:
      return sum_of_threads<Unit::integer>(task);
    case Unit::special:
      return sum_of_threads<Unit::special>(task);
    case Unit::tensor:
      return sum_of_tile_products(task);
    case Unit::shared_memory:
      return sum_of_patterns(task, shared_words);
    case Unit::registers:
      return sum_of_threads<Unit::registers>(task);
    default:
      throw std::logic_error("the host knows only the answers of dense tasks");
  }
}

std::string left_out(int capability, int built_for) {
  struct Addition {
    int since;
    const char* what;
  };
  constexpr std::array<Addition, 4> tested{{
      {75, "all but the commonest instructions"},
      {80, "bf16, tf32 and f64 tensor instructions"},
      {89, "fp8 tensor instructions"},
      {90, "fp8 conversions and bf16 arithmetic"},
  }};
  std::string text;
  const auto add = [&](const std::string& what) { text += (text.empty() ? "" : "; ") + what; };
  for (const auto& [since, what] : tested) {
    if (capability >= since && built_for < since) {
      add(what + (", which need a build for sm_" + std::to_string(capability)));
    }
  }
  if (capability < tested.front().since) {
    add(tested.front().what);
  } else if (capability >= 100) {
    add("the instructions that came after Hopper, such as tcgen05 and fp4");
  }
  return text;
}

std::uint64_t tolerance_of(Task task) {
  // The sine's error is the largest that CUDA allows them: 2^-21.4, or some 6 in the last place.
  constexpr std::uint64_t each = 8;
  return task.unit == Unit::special ? each * threads * chains * special_functions * task.rounds : 0;
}

}  // namespace gpumuster::units
