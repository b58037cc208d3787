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

TEST_F(HostFiles, SlingshotIsKnownByItsAdapter) {
  write("sys/class/net/eth0/device/vendor", "0x8086");
  write("sys/class/net/hsn0/device/cxi/cxi0/dev", "");
  const auto ports = read_ports(root(), {{"eth0", "10.0.0.1"}, {"hsn0", "10.1.0.1"}}, "n1");
  EXPECT_FALSE(ports.at(0).is_slingshot);
  EXPECT_TRUE(ports.at(1).is_slingshot);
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
