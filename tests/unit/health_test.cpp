#include <algorithm>
#include <cmath>
#include <fstream>

#include "src/audit/account.hpp"
#include "src/device/child_process.hpp"
#include "src/device/diagnosis.hpp"
#include "src/device/sensors.hpp"
#include "src/device/visibility.hpp"
#include "src/health/judgement.hpp"
#include "tests/unit/expect.hpp"

#ifdef GPUMUSTER_NVML_HEADER
#include GPUMUSTER_NVML_HEADER
#endif

namespace gpumuster {
namespace {

TEST(Nvml, OurDeclarationsAgreeWithTheHeader) {
#ifdef GPUMUSTER_NVML_HEADER
  EXPECT_EQ(sizeof(nvml::ProcessInfo), sizeof(nvmlProcessInfo_t));
#ifdef nvmlC2cModeInfo_v1
  EXPECT_EQ(sizeof(unsigned), sizeof(nvmlC2cModeInfo_v1_t));
#endif
  EXPECT_EQ(std::tuple(nvml::success, nvml::insufficient_size, nvml::clock_sm, nvml::clock_memory,
                       nvml::sensor_gpu),
            std::tuple(NVML_SUCCESS, NVML_ERROR_INSUFFICIENT_SIZE, NVML_CLOCK_SM, NVML_CLOCK_MEM,
                       NVML_TEMPERATURE_GPU));
  EXPECT_EQ(std::tuple(nvml::errors_corrected, nvml::errors_uncorrected, nvml::counter_volatile),
            std::tuple(NVML_MEMORY_ERROR_TYPE_CORRECTED, NVML_MEMORY_ERROR_TYPE_UNCORRECTED,
                       NVML_VOLATILE_ECC));
  EXPECT_EQ(nvml::hardware_slowdown, nvmlClocksThrottleReasonHwSlowdown);
  EXPECT_EQ(nvml::hardware_thermal, nvmlClocksThrottleReasonHwThermalSlowdown);
  EXPECT_EQ(nvml::power_brake, nvmlClocksThrottleReasonHwPowerBrakeSlowdown);
  EXPECT_GE(nvml::text_size, NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE);
#else
  GTEST_SKIP() << "this build found no nvml.h";
#endif
}

TEST(Sensors, WhatIsLackingOrRefusedIsMissingAndNeverZero) {
  const Sensors sensors(own_program().replace_filename("libfake-nvml.so"), "GPU-n1-0");
  RankRow rank;
  sensors.describe(rank);
  const EvidenceRow row = sensors.read(1);
  EXPECT_EQ(std::tuple(rank.driver, rank.power_limit_w, rank.serial, rank.vbios),
            std::tuple("999.1", 700, "", ""));
  EXPECT_EQ(std::tuple(row.temperature_c, row.throttle_reasons, row.new_corrected_ecc),
            std::tuple(60, 4, 0));
  EXPECT_TRUE(std::isnan(row.power_w) && std::isnan(row.sm_clock_mhz) &&
              std::isnan(row.remapped_rows));
  EXPECT_TRUE(std::isnan(row.other_processes)) << "a list without the rank itself proves nothing";
}

TEST(Sensors, NeedNoLibrary) {
  const Sensors sensors("libnothing.so.1", "GPU-n1-0");
  EXPECT_FALSE(sensors.available());
  EXPECT_TRUE(std::isnan(sensors.read(1).temperature_c));
}

TEST(Diagnosis, KnowsTheStartUpErrorsOfRealNodes) {
  for (const auto& [code, cause] : {std::pair{802, "fabric manager"},
                                    {803, "compatibility libcuda"},
                                    {35, "driver is missing"},
                                    {100, "fell off the bus"},
                                    {46, "exclusive-process"},
                                    {209, "architecture"}}) {
    EXPECT_HAS(with_likely_cause("error", code), cause);
  }
}

TEST(Visibility, HidesOtherGpusWhateverFormTheListHas) {
  EXPECT_EQ(only_visible({.ordinal = 2}, std::nullopt), "CUDA_VISIBLE_DEVICES=2");
  EXPECT_EQ(only_visible({.ordinal = 1}, "3,1,0"), "CUDA_VISIBLE_DEVICES=1");
  EXPECT_EQ(only_visible({.ordinal = 1}, "GPU-aa,MIG-bb"), "CUDA_VISIBLE_DEVICES=MIG-bb");
}

TEST(Visibility, FindsAProcessThatKeepsTheDriverAwake) {
  const TemporaryFolder processes;
  std::filesystem::create_directories(processes.path / "7/fd");
  std::ofstream(processes.path / "7/comm") << "mpirun\n";
  std::ofstream(processes.path / "uptime") << "1";
  std::filesystem::create_symlink("/dev/nvidiactl", processes.path / "7/fd/3");
  EXPECT_EQ(process_using_cuda(processes.path), "");
  std::filesystem::create_symlink("/dev/nvidia-uvm", processes.path / "7/fd/4");
  EXPECT_EQ(process_using_cuda(processes.path), "mpirun");
}

Examination healthy() {
  return {.gpu = {.peak_bandwidth = 1e12, .pcie_max_generation = 5, .pcie_max_width = 16},
          .bandwidth = 9e11,
          .evidence = std::vector(
              3, EvidenceRow{.throttle_reasons = 4, .pcie_generation = 5, .pcie_width = 16})};
}

TEST(Health, AnIdleLinkAPowerCapAndOneOddReadingAreNoFaults) {
  Examination examined = healthy();
  examined.evidence[0] = {.throttle_reasons = 8, .pcie_generation = 1, .pcie_width = 8};
  EXPECT_EQ(judge_health(examined).verdict, "pass");
}

TEST(Health, AnOlderGenerationUnderLoadFails) {
  Examination examined = healthy();
  examined.evidence = {{.pcie_generation = 3}};
  EXPECT_HAS(judge_health(examined).message, "generation 3");
  EXPECT_EQ(judge_health(examined).verdict, "fail");
}

TEST(Health, LowBandwidthFailsUnlessAnotherProcessCame) {
  Examination examined = healthy();
  examined.bandwidth = 5e11;
  EXPECT_EQ(judge_health(examined).verdict, "fail");
  examined.evidence[1].other_processes = 1;
  EXPECT_EQ(judge_health(examined).verdict, "skipped");
}

TEST(Audit, SaysWhenAMistakeDidNoHarm) {
  const Lesson& lesson = lessons().front();
  EXPECT_HAS(account_of(lesson, {{{lesson.wrong, {1.0}}, {lesson.right, {1.02}}}}, {}),
             "did no harm");
  EXPECT_EQ(
      account_of(lesson, {{{lesson.wrong, {1.0}}, {lesson.right, {2.0}}}}, {}).find("no harm"),
      std::string::npos);
  EXPECT_HAS(
      account_of(lesson, {{{lesson.wrong, {9.0}, "count"}, {lesson.right, {9.0}, "count"}}}, {}),
      "race did not show");
  EXPECT_HAS(account_of(lesson, {.error = "no JIT"}, {}), "not measured in full: no JIT");
}

TEST(Audit, SaysWhenTheSecondRaceDidNotShow) {
  const Lesson& lesson = *std::ranges::find(lessons(), "racy-reduction", &Lesson::name);
  EXPECT_HAS(account_of(lesson, {{{lesson.elusive, {0.0}, "count"}}}, {}), "did not show");
  EXPECT_EQ(account_of(lesson, {{{lesson.elusive, {3.0}, "count"}}}, {}).find("did not show"),
            std::string::npos);
}

TEST(Audit, AnImplausibleFigureIsARowAndNoFinding) {
  Record record{.ranks = {{.peak_bandwidth = 1e12, .l2_bytes = 1e6}}};
  enter_lesson(lessons().front(), {{{.label = "x", .samples = {1e-6}, .bytes = 1'000'000'000}}},
               record);
  EXPECT_EQ(record.measured.results.at(0).status, Status::implausible);
  EXPECT_FALSE(record.has_finding());
}

}  // namespace
}  // namespace gpumuster
