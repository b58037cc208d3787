#include "kernels/operands.hpp"

#include <algorithm>
#include <cstring>

#include "kernels/inputs.hpp"

namespace gpumuster::units {
namespace {

std::uint64_t ones(unsigned count) { return (std::uint64_t{1} << count) - 1; }

/// `walk` steps through all signs and exponents, of which chance would leave some out.
std::uint64_t operand(Encoding encoding, Range range, std::uint64_t number, std::uint64_t& walk) {
  const std::uint64_t choice = scramble(2 * number + 1);
  const std::uint64_t highest = ones(encoding.exponent_bits);
  const std::uint64_t any = choice >> 8U;
  std::uint64_t sign = (choice >> 4U) & 1U;
  std::uint64_t mantissa = scramble(2 * number + 2) & ones(encoding.mantissa_bits);
  // Products of two then still overlap a third.
  const std::uint64_t reach = std::clamp<std::uint64_t>(encoding.mantissa_bits / 2, 2, highest / 4);
  std::uint64_t exponent = highest / 2 - reach + any % (2 * reach + 1);

  // In sixteenths: seven stay moderate.
  const std::uint64_t kind = range == Range::whole ? choice % 16 : 15;
  if (kind < 5) {
    walk += 0x9E3779B1U;
    exponent = walk & highest;
    sign = (walk >> encoding.exponent_bits) & 1U;
  } else if (kind == 5) {
    // Subnormal, with any number of leading zeros.
    exponent = 0;
    mantissa >>= any % encoding.mantissa_bits;
  } else if (kind == 6) {
    // Zero, infinity or NaN.
    exponent = any % 3 == 0 ? 0 : highest;
    mantissa = any % 3 == 2 ? mantissa | 1U : 0;
  } else if (kind == 7) {
    // A carry runs far.
    mantissa |= ones(1 + any % encoding.mantissa_bits);
  } else if (kind == 8) {
    // Results are exact, or ties.
    mantissa &= ~ones(1 + any % encoding.mantissa_bits);
  }
  return (((sign << encoding.exponent_bits) | exponent) << encoding.mantissa_bits) | mantissa;
}

std::vector<std::uint32_t> make_table() {
  std::vector<std::uint32_t> table(std::size_t{2} * formats * section_words);
  std::uint64_t number = 0;
  std::uint64_t walk = 0;
  for (std::size_t word = 0; word < table.size(); word += 2) {
    const auto format = static_cast<Format>(word / section_words / 2);
    const auto range = static_cast<Range>(word / section_words % 2);
    const Encoding encoding = encoding_of(format);
    std::uint64_t packed = 0;
    for (unsigned first = 0; first < 64; first += encoding.bits()) {
      packed |= operand(encoding, range, number++, walk) << first;
    }
    if (format == Format::integer && range == Range::moderate) {
      packed = scramble(packed);
    }
    std::memcpy(&table[word], &packed, sizeof(packed));
  }
  return table;
}

}  // namespace

const std::vector<std::uint32_t>& operand_table() {
  static const std::vector<std::uint32_t> table = make_table();
  return table;
}

}  // namespace gpumuster::units
