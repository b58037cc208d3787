#include "kernels/exact/accumulator.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace gpumuster::exact {
namespace {

constexpr int top_digit = Accumulator::digit_count - 1;

/// Leaves every digit in [0, 2^32) but the top one, which keeps the sign.
void propagate_carries(Accumulator& number) {
  for (int digit = 0; digit < top_digit; ++digit) {
    number.words[digit + 1] += number.words[digit] >> Accumulator::digit_bits;
    number.words[digit] &= Accumulator::digit_mask;
  }
}

/// The bit of weight 2^exponent in a carried number that is not negative.
bool bit(const Accumulator& number, int exponent) {
  const int position = exponent - Accumulator::lowest_exponent;
  const std::int64_t digit = number.words[position / Accumulator::digit_bits];
  return ((digit >> (position % Accumulator::digit_bits)) & 1) != 0;
}

double rounded_magnitude(const Accumulator& number) {
  constexpr int precision = std::numeric_limits<double>::digits;
  constexpr int smallest_step = std::numeric_limits<double>::min_exponent - precision;

  int digit = top_digit;
  while (digit > 0 && number.words[digit] == 0) {
    --digit;
  }
  int leading = Accumulator::lowest_exponent + (digit + 1) * Accumulator::digit_bits - 1;
  while (leading >= smallest_step && !bit(number, leading)) {
    --leading;
  }
  const int last_kept = std::max(leading - (precision - 1), smallest_step);
  std::uint64_t mantissa = 0;
  for (int exponent = leading; exponent >= last_kept; --exponent) {
    mantissa = 2 * mantissa + (bit(number, exponent) ? 1 : 0);
  }
  if (bit(number, last_kept - 1)) {
    bool round_up = mantissa % 2 == 1;
    for (int exponent = last_kept - 2; !round_up && exponent >= Accumulator::lowest_exponent;
         --exponent) {
      round_up = bit(number, exponent);
    }
    mantissa += round_up ? 1 : 0;
  }
  return std::ldexp(static_cast<double>(mantissa), last_kept);
}

}  // namespace

void add(Accumulator& total, const Accumulator& other, std::int64_t times) {
  Accumulator addend = other;
  propagate_carries(addend);
  propagate_carries(total);
  for (int word = 0; word < Accumulator::word_count; ++word) {
    total.words[word] += times * addend.words[word];
  }
  propagate_carries(total);
}

double rounded(const Accumulator& total) {
  const bool above = total.words[Accumulator::positive_infinities] != 0;
  const bool below = total.words[Accumulator::negative_infinities] != 0;
  if (total.words[Accumulator::not_numbers] != 0 || (above && below)) {
    return std::numeric_limits<double>::quiet_NaN();
  }
  if (above || below) {
    return (above ? 1 : -1) * std::numeric_limits<double>::infinity();
  }
  Accumulator carried = total;
  propagate_carries(carried);
  if (carried.words[top_digit] >= 0) {
    return rounded_magnitude(carried);
  }
  Accumulator negated{};
  add(negated, carried, -1);
  return -rounded_magnitude(negated);
}

bool same_value(const Accumulator& left, const Accumulator& right) {
  Accumulator difference = left;
  add(difference, right, -1);
  for (int word = 0; word < Accumulator::word_count; ++word) {
    const bool same = word < Accumulator::digit_count
                          ? difference.words[word] == 0
                          : (left.words[word] == 0) == (right.words[word] == 0);
    if (!same) {
      return false;
    }
  }
  return true;
}

}  // namespace gpumuster::exact
