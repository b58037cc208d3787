// What sysfs and the scheduler say of ports and switches.
#include "src/evidence/ports/ports.hpp"

#include <unistd.h>

#include <fstream>

#include "src/network/fabric.hpp"
#include "tests/unit/expect.hpp"

namespace gpumuster {
namespace {

class HostFiles : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root_); }

  void write(const std::string& file, const std::string& text) const {
    std::filesystem::create_directories((root_ / file).parent_path());
    std::ofstream(root_ / file) << text << '\n';
  }

  [[nodiscard]] const std::filesystem::path& root() const { return root_; }

 private:
  std::filesystem::path root_ =
      std::filesystem::temp_directory_path() / ("ports-" + std::to_string(getpid()));
};

TEST_F(HostFiles, RoceGoesByItsInterfacesSpeedAndIsFoundUnderABond) {
  write("sys/class/infiniband/bnxt_re0/ports/1/link_layer", "Ethernet");
  write("sys/class/infiniband/bnxt_re0/ports/1/rate", "100 Gb/sec (4X EDR)");
  write("sys/class/infiniband/bnxt_re0/ports/1/gid_attrs/ndevs/0", "eth2");
  write("sys/class/net/eth2/speed", "50000");
  write("sys/class/net/bond0/lower_eth2/speed", "50000");
  const Port port = read_ports(root(), {{"bond0", "10.0.0.1"}}, "n1").front();
  EXPECT_EQ(port.rate, 50e9 / 8);
  EXPECT_EQ(port.interface, "bond0");
}

TEST_F(HostFiles, EfaIsKnownByItsDriver) {
  const std::string adapter = "sys/class/infiniband/rdmap79s0/";
  write(adapter + "ports/1/link_layer", "Unknown");
  write(adapter + "ports/1/rate", "100 Gb/sec (4X EDR)");
  write(adapter + "ports/1/hw_counters/tx_bytes", "70");
  write(adapter + "ports/1/hw_counters/rx_bytes", "90");
  write(adapter + "device/vendor", "0x1d0f");
  write(adapter + "device/device", "0xefa1");
  EXPECT_FALSE(read_ports(root(), {}, "n1").at(0).needs_libfabric());
  std::filesystem::create_symlink("../../bus/pci/drivers/efa", root() / adapter / "device/driver");
  const Port port = read_ports(root(), {}, "n1").at(0);
  EXPECT_TRUE(port.needs_libfabric());
  EXPECT_EQ(port.link_layer, "EFA");
  EXPECT_EQ(port.model, "0x1d0f0xefa1");
  EXPECT_EQ(port.rate, 100e9 / 8);
  EXPECT_EQ(read_counters(root(), port, true).sent, 70);
  EXPECT_EQ(read_counters(root(), port, true).received, 90);
}

TEST_F(HostFiles, SlingshotGoesByItsInterfaceOrElseByItsProperties) {
  write("sys/class/cxi/cxi0/device/net/hsn0/dev_port", "0");
  write("sys/class/cxi/cxi0/device/telemetry/hni_sts_tx_ok_octets", "70@1700000000.000000001");
  write("sys/class/net/hsn0/carrier", "1");
  write("sys/class/net/hsn0/speed", "200000");
  write("sys/class/cxi/cxi1/device/net/hsn1/dev_port", "0");
  write("sys/class/net/hsn1/carrier", "0");
  write("sys/class/cxi/cxi2/device/properties/link", "1");
  write("sys/class/cxi/cxi2/device/properties/speed", "100000");
  const auto ports = read_ports(root(), {{"hsn0", "10.1.0.1"}}, "n1");
  EXPECT_TRUE(ports.at(0).needs_libfabric() && ports.at(0).is_active);
  EXPECT_EQ(ports.at(0).interface, "hsn0");
  EXPECT_EQ(ports.at(0).rate, 200e9 / 8);
  EXPECT_EQ(read_counters(root(), ports.at(0), true).sent, 70);
  EXPECT_FALSE(ports.at(1).is_active);
  EXPECT_TRUE(ports.at(2).is_active);
  EXPECT_EQ(ports.at(2).rate, 100e9 / 8);
  EXPECT_FALSE(ports.at(3).needs_libfabric());
}

TEST_F(HostFiles, DmaBufNeedsTheOpenDriver) {
  write("proc/sys/kernel/osrelease", "6.8.0");
  write("proc/driver/nvidia/version", "NVRM version: NVIDIA UNIX x86_64 Kernel Module  570.1");
  EXPECT_FALSE(has_dma_buf_driver(root()));
  write("proc/driver/nvidia/version", "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64");
  EXPECT_TRUE(has_dma_buf_driver(root()));
}

TEST(Switches, MayHaveDotsAndAreNoBlocks) {
  using network::switches_in;
  using Path = std::vector<std::string>;
  EXPECT_EQ(switches_in("spine.leaf1.n1", "switch.switch.node", "n1"), (Path{"spine", "leaf1"}));
  EXPECT_EQ(switches_in("ib.spine.ib.leaf1.n1", "switch.switch.node", "n1"),
            (Path{"ib.spine", "ib.leaf1"}));
  EXPECT_EQ(switches_in("top.ib.leaf1.n1", "switch.switch.node", "n1"), Path{"top.ib.leaf1"});
  EXPECT_EQ(switches_in("block2.n1", "block.node", "n1"), Path{});
  EXPECT_EQ(switches_in("spine.leaf1.n1", "switch.switch.node", "n2"), Path{});
}

}  // namespace
}  // namespace gpumuster
