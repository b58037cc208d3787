// The host's part of the SM test: its operands, and what it makes of the answers.
#include <gtest/gtest.h>

#include <set>

#include "kernels/operands.hpp"
#include "src/benchmarks/multiprocessor_work.hpp"
#include "src/device/diagnosis.hpp"
#include "src/device/host_device.hpp"

namespace gpumuster {
namespace {

using units::Format;
using units::Range;

/// The signs with their exponents that a section has, and whether the mantissa is 0.
std::set<std::pair<std::uint64_t, bool>> classes_in(const std::vector<std::uint32_t>& table,
                                                    Format format, Range range) {
  const units::Encoding encoding = units::encoding_of(format);
  std::set<std::pair<std::uint64_t, bool>> classes;
  const std::span section(table.data() + units::section_start(format, range), units::section_words);
  for (std::size_t word = 0; word < section.size(); word += 2) {
    const std::uint64_t packed = section[word] | (std::uint64_t{section[word + 1]} << 32U);
    for (unsigned first = 0; first < 64; first += encoding.bits()) {
      const std::uint64_t value = packed >> first << (64 - encoding.bits());
      classes.emplace(value >> (63 - encoding.exponent_bits),
                      value << (1 + encoding.exponent_bits) == 0);
    }
  }
  return classes;
}

TEST(Operands, CoverEveryExponentAndEverySpecialValueWithBothSigns) {
  const std::vector<std::uint32_t>& table = units::operand_table();
  for (const Format format :
       {Format::f64, Format::f32, Format::f16, Format::bf16, Format::e4m3, Format::e5m2}) {
    SCOPED_TRACE(static_cast<int>(format));
    const std::uint64_t exponents = std::uint64_t{1} << units::encoding_of(format).exponent_bits;
    const auto whole = classes_in(table, format, Range::whole);
    for (std::uint64_t signed_exponent = 0; signed_exponent < 2 * exponents; ++signed_exponent) {
      ASSERT_TRUE(whole.contains({signed_exponent, false})) << signed_exponent;
    }
    for (const std::uint64_t zero_or_infinity :
         {0UL, exponents - 1, exponents, 2 * exponents - 1}) {
      EXPECT_TRUE(whole.contains({zero_or_infinity, true}));
    }
    for (const auto& [signed_exponent, is_power] : classes_in(table, format, Range::moderate)) {
      EXPECT_NE(signed_exponent % exponents, 0);
      EXPECT_NE(signed_exponent % exponents, exponents - 1);
    }
  }
}

TEST(Operands, OtherMantissasLeaveSignsAndExponentsAlone) {
  EXPECT_EQ(units::mantissa_mask(Format::f64), 0xFFFFFFFF);
  EXPECT_EQ(units::mantissa_mask(Format::f32), 0x007FFFFF);
  EXPECT_EQ(units::mantissa_mask(Format::bf16), 0x007F007F);
  EXPECT_EQ(units::mantissa_mask(Format::e5m2), 0x03030303);
}

TEST(LeftOut, IsWhatTheGpuHasAndTheBuildDoesNotTest) {
  EXPECT_EQ(units::left_out(90, 90), "");
  EXPECT_EQ(units::left_out(86, 80), "");
  EXPECT_EQ(units::left_out(89, 80), "fp8 tensor instructions, which need a build for sm_89");
  EXPECT_EQ(units::left_out(70, 70), "all but the commonest instructions");
  EXPECT_NE(units::left_out(100, 100).find("tcgen05"), std::string::npos);
}

/// Four multiprocessors with one instruction task, of which the last is far from the memory.
class Conversions final : public units::Runner {
 public:
  explicit Conversions(bool reads_its_inputs) : reads_its_inputs_(reads_its_inputs) {}
  [[nodiscard]] int multiprocessors() const override { return 4; }
  [[nodiscard]] bool has(units::Unit unit) const override {
    return unit == units::Unit::conversions;
  }
  [[nodiscard]] std::string left_out() const override { return "fp4"; }
  [[nodiscard]] int shared_words() const override { return 0; }
  void enqueue(units::Task task) override { answer_ = reads_its_inputs_ ? task.seed : 0; }
  std::vector<units::Report> reports(units::Unit /*unit*/) override {
    return {{0, answer_, 0, 100}, {1, answer_, 0, 100}, {2, answer_, 0, 100}, {3, answer_, 0, 150}};
  }

 private:
  bool reads_its_inputs_;
  unsigned answer_ = 0;
};

TEST(InstructionTask, IsNotJudgedByItsCyclesAndSaysWhatItLeavesOut) {
  HostDevice device;
  MultiprocessorWork work(device, std::make_unique<Conversions>(true));
  work.enqueue();
  work.check();
  work.check_thoroughly();
  EXPECT_TRUE(work.observations().empty());
  EXPECT_EQ(work.note(), "not tested: fp4");
}

TEST(InstructionTask, WhoseAnswerDoesNotDependOnItsInputsIsWrong) {
  HostDevice device;
  MultiprocessorWork work(device, std::make_unique<Conversions>(false));
  EXPECT_EQ(attempt([&] { work.check_thoroughly(); }).message,
            "the conversion units of every SM gave 0x0, whatever the inputs");
}

}  // namespace
}  // namespace gpumuster
