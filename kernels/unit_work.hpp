// The work that every multiprocessor does for each of its units, and the host's answer to it.
// Each function is one thread's part. Any wrong bit on the way changes what it returns.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "kernels/operations.hpp"

namespace gpumuster::units {

/// The tasks, by the unit that each is to test. The first that goes wrong is named, so those come
/// first whose units the others need too.
enum class Unit : std::uint8_t {
  integer,
  registers,
  shared_memory,
  f32,
  f64,
  special,
  tensor,
  integer_instructions,
  f32_instructions,
  f64_instructions,
  half_instructions,
  conversions,
  function_instructions,
  exchanges,
  uniform,
  branches,
  shared_accesses,
  global_accesses,
  constant_accesses,
  local_accesses,
  texture_accesses,
  tensor_types,
  warpgroup_products,
  bulk_copies,
  cluster_accesses,
};

struct Kind {
  const char* name;
  /// In a sample. A dense task then takes about half a millisecond on an H100.
  int rounds;
  /// A dense task keeps its unit busy with a few instructions, so its cycles can be compared, and
  /// the host knows its answer. The others execute many different instructions.
  bool is_dense = false;
};

/// In the order of `Unit`.
inline constexpr std::array<Kind, 25> kinds{{
    {"integer units", 512, true},
    {"registers", 512, true},
    {"shared memory", 128, true},
    {"f32 units", 384, true},
    {"f64 units", 192, true},
    {"special function units", 256, true},
    {"tensor cores", 256, true},
    {"integer units", 256},
    {"f32 units", 256},
    {"f64 units", 256},
    {"half-precision units", 256},
    {"conversion units", 256},
    {"special function units", 256},
    {"shuffle and vote units", 256},
    {"uniform datapath", 512},
    {"branch units", 32},
    {"shared memory", 64},
    {"path to L1 and L2", 16},
    {"constant cache", 128},
    {"local memory", 32},
    {"texture units", 512},
    {"tensor cores", 64},
    {"tensor cores", 64},
    {"tensor memory accelerator", 32},
    {"distributed shared memory", 32},
}};
static_assert(kinds.size() == static_cast<std::size_t>(Unit::cluster_accesses) + 1);

inline const Kind& kind_of(Unit unit) { return kinds.at(static_cast<std::size_t>(unit)); }

/// What a GPU of that compute capability has, and code for `built_for` does not test.
std::string left_out(int capability, int built_for);

constexpr int threads = 1024;
/// Independent chains, which hide each other's latency.
constexpr int chains = 8;
constexpr int steps_in_round = 16;

struct Task {
  Unit unit = Unit::f32;
  std::uint32_t seed = 0;
  /// At least one.
  int rounds = 1;
};

/// In 32 bits throughout, since an error in bits that are cut off would go unseen.
GPUMUSTER_PORTABLE std::uint32_t first_word(std::uint32_t seed, int thread, int chain) {
  std::uint32_t word = (seed + 1) * 0x632BE5ABU + static_cast<std::uint32_t>(64 * thread + chain);
  word = (word ^ (word >> 16U)) * 0x85EBCA6BU;
  word = (word ^ (word >> 13U)) * 0xC2B2AE35U;
  return word ^ (word >> 16U);
}

GPUMUSTER_PORTABLE std::uint64_t folded(std::uint64_t hash, std::uint64_t bits) {
  return (hash ^ bits) * 0x9E3779B97F4A7C15ULL + 1;
}

/// In [1, 2), with every bit of the mantissa random. Each step on the way passes through `seen`,
/// since the next one drops some of its bits.
template <class T, class Seen>
GPUMUSTER_PORTABLE T from_word(std::uint32_t word, Seen seen) {
  if constexpr (sizeof(T) == 4) {
    return bit_cast<T>(seen(0x3F800000U | seen(seen(word) >> 9U)));
  } else {
    const std::uint64_t spread = seen(word * std::uint64_t{0x9E3779B97F4A7C15});
    return bit_cast<T>(seen(std::uint64_t{0x3FF0000000000000} | seen(spread >> 12U)));
  }
}

/// Hénon's map, x² + b × (the x before) + c, is chaotic: it stays bounded, and an error in the last
/// bit grows. Its middle term keeps the sign, which a square alone would forget.
template <class T>
GPUMUSTER_PORTABLE std::uint64_t multiply_and_add(Task task, int thread) {
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  std::uint64_t hash = 0;
  const auto hashed = [&](auto bits) {
    hash = folded(hash, bits);
    return bits;
  };
  const auto drawn = [&](int chain) {
    return from_word<T>(first_word(task.seed, thread, chain), hashed);
  };
  const T b = std::fma(drawn(chains), T{0.002}, T{0.296});
  const T c = std::fma(drawn(chains + 1), T{0.004}, T{-1.404});
  T x[chains];
  GPUMUSTER_UNROLL
  for (int chain = 0; chain < chains; ++chain) {
    x[chain] = drawn(chain) - T{1.5};
  }
  T before[chains];
  GPUMUSTER_UNROLL
  for (int chain = 0; chain < chains; ++chain) {
    before[chain] = x[(chain + 1) % chains];
  }
  GPUMUSTER_KEEP_ROLLED
  for (int round = 0; round < task.rounds; ++round) {
    GPUMUSTER_UNROLL
    for (int chain = 0; chain < chains; ++chain) {
      GPUMUSTER_UNROLL
      for (int step = 0; step < steps_in_round; ++step) {
        const T next = std::fma(x[chain], x[chain], std::fma(before[chain], b, c));
        before[chain] = x[chain];
        x[chain] = next;
      }
      hashed(bit_cast<Bits>(x[chain]));
    }
  }
  return hash;
}

/// Every step can be undone, so no error is ever lost. With many `Words` it fills the registers.
template <int Words, int Steps>
GPUMUSTER_PORTABLE std::uint64_t stir_integers(Task task, int thread) {
  std::uint32_t words[Words];
  words[0] = first_word(task.seed, thread, 0);
  GPUMUSTER_UNROLL
  for (int i = 1; i < Words; ++i) {
    words[i] = (words[i - 1] ^ (words[i - 1] >> 13U)) * 0x2C1B3C6DU + 1;
  }
  GPUMUSTER_KEEP_ROLLED
  for (int round = 0; round < task.rounds; ++round) {
    GPUMUSTER_UNROLL
    for (int step = 0; step < Steps * Words; ++step) {
      std::uint32_t& word = words[step % Words];
      word = (word ^ (word >> 15U)) * 0x85EBCA6BU + words[(step + Words / 2) % Words];
    }
  }
  std::uint64_t hash = 0;
  GPUMUSTER_UNROLL
  for (const std::uint32_t word : words) {
    hash = folded(hash, word);
  }
  return hash;
}

constexpr int special_functions = 5;

/// The sum of the results' bits. The GPU's functions are approximate, and on these arguments the
/// bits of a float that is nearly right are nearly the right number.
GPUMUSTER_PORTABLE std::uint64_t evaluate_functions(Task task, int thread) {
  std::uint32_t word = first_word(task.seed, thread, 0);
  std::uint32_t exact_sum = 0;
  std::uint64_t sum = 0;
  GPUMUSTER_KEEP_ROLLED
  for (int round = 0; round < task.rounds; ++round) {
    GPUMUSTER_UNROLL
    for (int step = 0; step < chains; ++step) {
      word = word * 1664525U + 1013904223U;
      const auto x = from_word<float>(word, [&](std::uint32_t bits) {
        exact_sum += bits;
        return bits;
      });
#ifdef __CUDA_ARCH__
      const float results[special_functions]{__expf(x), __log2f(x + 2), __sinf(x), rsqrtf(x),
                                             __fdividef(1, x)};
#else
      const float results[special_functions]{std::exp(x), std::log2(x + 2), std::sin(x),
                                             1 / std::sqrt(x), 1 / x};
#endif
      // It wraps round once, whatever the argument.
      std::uint32_t of_step = 0;
      GPUMUSTER_UNROLL
      for (const float result : results) {
        of_step += bit_cast<std::uint32_t>(result);
      }
      sum += of_step;
    }
  }
  return sum + exact_sum;
}

/// What a word of shared memory holds in a round. Every second round inverts the one before.
GPUMUSTER_PORTABLE std::uint32_t pattern_at(std::uint32_t seed, int round, int word) {
  const std::uint32_t mixed =
      (static_cast<std::uint32_t>(word) + 0x10001U * static_cast<std::uint32_t>(round / 2) +
       seed * 0x632BE5ABU) *
      0x9E3779B1U;
  return (mixed ^ (mixed >> 15U)) ^ (round % 2 == 0 ? 0U : ~0U);
}

/// What a word adds to the answer. One that turns up at another address adds something else.
/// The weight changes with the round, or an error and its inverse in the next round would cancel.
GPUMUSTER_PORTABLE std::uint64_t weighted(std::uint32_t value, int round, int word) {
  return std::uint64_t{value} * (2 * static_cast<std::uint32_t>(word + round) + 1);
}

/// The tensor cores multiply tiles of whole numbers, so small that no sum is rounded.
constexpr int tile_side = 16;
constexpr int tile_size = tile_side * tile_side;
constexpr int products_in_round = 16;
/// So many that no product's number has to wrap round.
constexpr int tiles = 32 + 3 * products_in_round;

GPUMUSTER_PORTABLE int tile_element(std::uint32_t seed, int index) {
  return static_cast<int>(first_word(seed, index, 0) % 511) - 255;
}
GPUMUSTER_PORTABLE int left_tile(int warp, int product) { return warp + product; }
GPUMUSTER_PORTABLE int right_tile(int round, int product) { return (round & 31) + 3 * product; }

/// What an element of a sum of products adds to the answer, whichever thread holds it.
GPUMUSTER_PORTABLE std::uint64_t of_element(float element) {
  // Adding zero makes a negative zero positive.
  const std::uint64_t bits = bit_cast<std::uint32_t>(element + 0.0F);
  return bits * (bits | 1U);
}

/// What one multiprocessor gave: the sum of its threads' answers, and in a dense task its clock.
/// Aligned, so that the multiprocessors' additions do not queue at one line of the cache.
struct alignas(128) Report {
  unsigned multiprocessor = 0;
  unsigned long long answer = 0;
  long long first_cycle = 0;
  long long last_cycle = 0;
};

/// Runs a task once on each multiprocessor.
class Runner : public Interface {
 public:
  [[nodiscard]] virtual int multiprocessors() const = 0;
  [[nodiscard]] virtual bool has(Unit unit) const = 0;
  /// The instructions that this GPU has, and no task executes. Empty for none.
  [[nodiscard]] virtual std::string left_out() const = 0;
  /// How many words of shared memory a task covers.
  [[nodiscard]] virtual int shared_words() const = 0;
  /// At most one task for each unit may be under way.
  virtual void enqueue(Task task) = 0;
  /// Waits for that unit's task. A multiprocessor that was busy has left its part to another.
  virtual std::vector<Report> reports(Unit unit) = 0;
};

/// What every multiprocessor should give in a dense task. It is slow beyond a few rounds.
std::uint64_t right_answer(Task task, int shared_words);

/// By how much a right answer may differ from that. 0 for all but the special functions.
std::uint64_t tolerance_of(Task task);

/// A thread's part of the units that need no other thread.
template <Unit Which>
GPUMUSTER_PORTABLE std::uint64_t own_part(Task task, int thread) {
  if constexpr (Which == Unit::f32) {
    return multiply_and_add<float>(task, thread);
  } else if constexpr (Which == Unit::f64) {
    return multiply_and_add<double>(task, thread);
  } else if constexpr (Which == Unit::integer) {
    return stir_integers<chains, 8>(task, thread);
  } else if constexpr (Which == Unit::special) {
    return evaluate_functions(task, thread);
  } else {
    // A block of this many threads has 64 registers for each, which are all that there are.
    return stir_integers<48, 1>(task, thread);
  }
}

}  // namespace gpumuster::units
