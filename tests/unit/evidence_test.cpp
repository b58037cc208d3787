#include "src/evidence/evidence.hpp"

#include <cmath>
#include <fstream>

#include "src/device/child_process.hpp"
#include "tests/unit/expect.hpp"

namespace gpumuster {
namespace {

namespace fs = std::filesystem;

TEST(Nvml, WhatIsLackingOrRefusedIsMissingAndNeverZero) {
  const Evidence evidence({.nvml_library = own_program().replace_filename("libfake-nvml.so")},
                          "GPU-n1-0");
  RankRow rank;
  evidence.describe(rank);
  const EvidenceRow row = evidence.read(1).value();
  EXPECT_EQ(std::tuple(rank.driver, rank.power_limit_w, rank.serial, rank.vbios),
            std::tuple("999.1", 700, "", "96.00.99.00.01"));
  EXPECT_EQ(std::tuple(row.temperature_c, row.throttle_reasons, row.new_corrected_ecc),
            std::tuple(60, 4, 0));
  EXPECT_TRUE(std::isnan(row.power_w) && std::isnan(row.sm_clock_mhz));
  EXPECT_TRUE(std::isnan(row.other_processes)) << "a list without the rank itself proves nothing";
}

TEST(Nvml, NeedsNoLibrary) {
  EXPECT_FALSE(Evidence({.nvml_library = "libnothing.so.1"}, "GPU-n1-0").read(1));
}

TEST(Nvml, AnIdleLinkAndAPowerCapGiveNoObservation) {
  const RankRow rank{.gpu_uuid = "GPU-a", .pcie_max_generation = 5, .pcie_max_width = 16};
  const auto causes = [&](const std::vector<EvidenceRow>& readings) {
    std::vector<std::string> found;
    for (const auto& source : open_sources(EvidenceOf::gpu, {}, "")) {
      for (const Observation& seen : source->observe(rank, readings)) {
        found.push_back(seen.row.cause);
      }
    }
    return found;
  };
  const EvidenceRow idle{.throttle_reasons = 1, .pcie_generation = 1, .pcie_width = 8};
  EXPECT_TRUE(
      causes({idle, {.throttle_reasons = 4, .pcie_generation = 5, .pcie_width = 16}}).empty());
  EXPECT_EQ(causes({idle, {.pcie_generation = 3, .pcie_width = 16}}),
            std::vector<std::string>{"link-generation"});
}

TEST(PciePath, GivesTheSlotAndTheNarrowestBridge) {
  const TemporaryFolder sys;
  const fs::path slot = sys.path / "pci0000:00/root/switch";
  fs::create_directories(slot / "0000:3b:00.0");
  fs::create_directory_symlink(slot / "0000:3b:00.0", sys.path / "0000:3b:00.0");
  std::ofstream(slot / "max_link_width") << "16\n";
  std::ofstream(slot / "max_link_speed") << "32.0 GT/s PCIe\n";
  std::ofstream(slot / "../max_link_width") << "8\n";
  std::ofstream(slot / "../max_link_speed") << "16 GT/s\n";
  std::ofstream(slot / "../../max_link_speed") << "Unknown\n";
  RankRow rank{.pci_address = "0000:3b:00.0"};
  Evidence({.pci_devices = sys.path}, "").describe(rank);
  EXPECT_EQ(std::tuple(rank.slot_max_generation, rank.slot_max_width), std::tuple(5, 16));
  EXPECT_NEAR(rank.host_path_bandwidth, 15.75e9, 1e7);
}

TEST(Host, IsKnownByItsProcessorMemoryAndHypervisor) {
  const auto described = [](const char* processors) {
    const TemporaryFolder root;
    fs::create_directory(root.path / "proc");
    std::ofstream(root.path / "proc/cpuinfo") << processors;
    std::ofstream(root.path / "proc/meminfo") << "MemTotal:       2048 kB\nMemFree: 1 kB\n";
    RankRow rank;
    Evidence({.root = root.path}, "").describe(rank);
    return std::tuple(rank.cpu_model, rank.host_kind, rank.host_memory_bytes);
  };
  EXPECT_EQ(described("model\t: 143\nmodel name\t: Xeon 8480\nflags\t: fpu hypervisor\n"),
            std::tuple("Xeon 8480", "virtual", 1 << 21));
  EXPECT_EQ(std::get<1>(described("flags\t: fpu vmx\n")), "physical");
  EXPECT_EQ(described("CPU implementer\t: 0x41\nCPU part\t: 0xd4f\n"),
            std::tuple("Arm 0x41 0xd4f", "", 1 << 21));
}

}  // namespace

}  // namespace gpumuster
