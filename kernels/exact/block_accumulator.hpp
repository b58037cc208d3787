// The accumulator that a block of GPU threads shares, and how the blocks add theirs up.
#pragma once

#include <cstdint>
#include <limits>

#include "kernels/exact/accumulator.hpp"
#include "kernels/operations.hpp"
#include "kernels/portable.hpp"

namespace gpumuster::exact {

/// The words of an `Accumulator` that a sum of such terms can reach. Floats need a tenth of them.
template <class T, Terms Kind>
struct Reach {
  using Limits = std::numeric_limits<T>;
  static constexpr int factors = Kind == Terms::values ? 1 : 2;
  /// A sum of floats arrives as a double, whose mantissa may end in zeros.
  static constexpr int lowest_exponent =
      factors * (Limits::min_exponent - Limits::digits) - (sizeof(T) == 4 ? 52 : 0);
  static constexpr int first_digit =
      (lowest_exponent - Accumulator::lowest_exponent) / Accumulator::digit_bits;
  /// Two digits take the carries of 2^64 terms. One more takes the sign.
  static constexpr int digits =
      (factors * Limits::max_exponent - Accumulator::lowest_exponent) / Accumulator::digit_bits +
      3 - first_digit;
  static constexpr int marks = Accumulator::word_count - Accumulator::digit_count;
  static constexpr int words = digits + marks;

  /// The accumulator's word for one of these.
  GPUMUSTER_PORTABLE static int word(int own) {
    return own < digits ? first_digit + own : Accumulator::digit_count + own - digits;
  }
};

/// With this many, no block has enough terms to overflow a count of 32 bits.
constexpr int fewest_blocks(Index length) { return static_cast<int>(length >> 30) + 1; }

/// Shared memory has fast atomics for 32 bits only, so these digits are 32 bits wide and pass their
/// carries on at once. Positive and negative terms are kept apart, so that no borrow runs through
/// the whole number. Each lane of a warp has a copy in a memory bank of its own, so that no values
/// make lanes collide.
///
/// All `Threads` threads make the same calls, with a barrier after `clear` and before `hand_in`.
template <class Words, int Threads, class Atomics>
struct BlockAccumulator {
  static constexpr int lanes = Threads < 32 ? 1 : 32;
  static constexpr int count_bits = 14;
  static constexpr int most_blocks = (1 << count_bits) - 1;

  struct alignas(16) Storage {
    /// The positive terms' digits, and then the negative terms'.
    std::uint32_t rows[2 * Words::digits][lanes];
    /// For each row, the carries out of a term's last digit, which are too rare to need copies.
    /// Then the marks.
    std::uint32_t rare[2 * Words::digits + Words::marks];
    std::int64_t totals[Words::words];
  };

  Storage* storage;
  unsigned thread;

  GPUMUSTER_PORTABLE void clear() const {
    constexpr unsigned packs = sizeof(Storage) / sizeof(Pack<std::uint32_t>);
    for_each<packs>([&](unsigned i) { reinterpret_cast<Pack<std::uint32_t>*>(storage)[i] = {}; });
  }

  /// With one branch for all terms, so that none waits for another's carries.
  template <int N, int Count>
  GPUMUSTER_PORTABLE void add(const Digits<N> (&terms)[Count]) const {
    const auto row_of = [&](int t) {
      return terms[t].sign * Words::digits + terms[t].first - Words::first_digit;
    };
    const auto add_to_digit = [&](int t, int i, std::uint32_t amount) {
      return Atomics::add(&storage->rows[row_of(t)][thread % lanes] + i * lanes, amount);
    };
    std::uint32_t carries[Count] = {};
    GPUMUSTER_UNROLL
    for (int i = 0; i < N - 1; ++i) {
      GPUMUSTER_UNROLL
      for (int t = 0; t < Count; ++t) {
        const std::uint64_t before = add_to_digit(t, i, terms[t].values[i] + carries[t]);
        carries[t] = static_cast<std::uint32_t>((before + terms[t].values[i] + carries[t]) >> 32U);
      }
    }
    bool overflows[Count];
    bool any_overflows = false;
    GPUMUSTER_UNROLL
    for (int t = 0; t < Count; ++t) {
      const std::uint32_t last = terms[t].values[N - 1] + carries[t];
      overflows[t] = add_to_digit(t, N - 1, last) + last < last;
      any_overflows |= overflows[t];
    }
    if (any_overflows) {
      GPUMUSTER_UNROLL
      for (int t = 0; t < Count; ++t) {
        if (overflows[t]) {
          Atomics::count(&storage->rare[row_of(t) + N]);
        }
      }
    }
  }

  GPUMUSTER_PORTABLE void mark(int word) const {
    Atomics::count(&storage->rare[2 * Words::digits + word - Accumulator::digit_count]);
  }

  /// Adds the block's sum to `grid_words`, which are zero between launches. Each word also counts
  /// the blocks that have added to it, so the last one knows that it is last, with no fence and no
  /// second trip to memory, and stores that word of the result. It stores no word out of reach.
  template <class Barrier>
  GPUMUSTER_PORTABLE void hand_in(unsigned blocks, std::uint64_t* grid_words, Accumulator* result,
                                  Barrier barrier) const {
    for_each<Words::words>([&](int own) {
      const std::int64_t total = total_of(own);
      if (blocks == 1) {
        result->words[Words::word(own)] = total;
      }
      storage->totals[own] = total;
    });
    if (blocks == 1) {
      return;
    }
    barrier();
    for_each<Words::words>([&](int own) {
      const std::uint64_t entry = (static_cast<std::uint64_t>(carried(own)) << count_bits) + 1;
      const std::uint64_t all = Atomics::add(grid_words + own, entry) + entry;
      if ((all & most_blocks) == blocks) {
        grid_words[own] = 0;
        result->words[Words::word(own)] = static_cast<std::int64_t>(all) >> count_bits;
      }
    });
  }

 private:
  template <unsigned Count, class Body>
  GPUMUSTER_PORTABLE void for_each(Body body) const {
    GPUMUSTER_UNROLL
    for (unsigned first = 0; first < Count; first += Threads) {
      if (first + thread < Count) {
        body(first + thread);
      }
    }
  }

  [[nodiscard]] GPUMUSTER_PORTABLE std::int64_t total_of(int own) const {
    const std::int64_t second = storage->rare[Words::digits + own];
    if (own >= Words::digits) {
      return second;
    }
    return (row_total(own) + storage->rare[own]) - (row_total(Words::digits + own) + second);
  }

  [[nodiscard]] GPUMUSTER_PORTABLE std::int64_t row_total(int row) const {
    if constexpr (lanes == 1) {
      return storage->rows[row][0];
    } else {
      constexpr unsigned packs = lanes / Pack<std::uint32_t>::size;
      std::int64_t total = 0;
      GPUMUSTER_UNROLL
      for (unsigned i = 0; i < packs; ++i) {
        // Neighbouring threads begin in different banks.
        const auto pack =
            reinterpret_cast<const Pack<std::uint32_t>*>(storage->rows[row])[(i ^ thread) % packs];
        total += (std::int64_t{pack.values[0]} + pack.values[1]) +
                 (std::int64_t{pack.values[2]} + pack.values[3]);
      }
      return total;
    }
  }

  /// Each digit passes its carry on once, which leaves about 32 bits in it.
  [[nodiscard]] GPUMUSTER_PORTABLE std::int64_t carried(int own) const {
    const std::int64_t* totals = storage->totals;
    const bool takes_carry = own > 0 && own < Words::digits;
    return (totals[own] & Accumulator::digit_mask) +
           (takes_carry ? totals[own - 1] >> Accumulator::digit_bits : 0);
  }
};

}  // namespace gpumuster::exact
