#include "src/evidence/driver/xid_log.hpp"

#include <fmt/core.h>

#include <fstream>
#include <random>

#include "src/evidence/evidence.hpp"
#include "src/evidence/growth.hpp"
#include "src/rules/rules.hpp"
#include "tests/unit/expect.hpp"

namespace gpumuster {
namespace {

/// By address, number and whether it is old.
using XidCounts = std::map<std::tuple<std::string, int, bool>, int>;

XidCounts counts_in(const XidLog& log) {
  XidCounts counts;
  for (const auto& [address, device] : log.devices()) {
    for (const Xid& xid : device.xids) {
      counts[{address, xid.number, xid.is_old}] += xid.count;
    }
  }
  return counts;
}

/// Writes lines in every form that a driver or a logger gives them, and keeps its own count.
class LogWriter {
 public:
  explicit LogWriter(unsigned seed) : random_(seed) {}

  std::string line() {
    const std::string prefix =
        one_of({"", "[  12.345678] ", "4,812,99120331,-;", "[Sun Feb 23 16:24:18 2025] ",
                "kern  :warn  : 2025-01-21T02:21:33,498559+00:00 ",
                "Apr 19 13:16:41 n7 kernel: ", "<4>\x1b[32m[ 1.2] \x1b[0m"});
    const unsigned domain = below(2) * 0x18;
    const unsigned bus = 0x9a + below(3);
    const std::string address = fmt::format("{:04x}:{:02x}:00", domain, bus);
    switch (below(12)) {
      case 0:
        make_old(address + ".0");
        return fmt::format("{}NVRM: GPU at PCI:{}: GPU-509665ad-b600", prefix, address);
      case 1:
        ++expected[{address + ".0", 79, false}];
        return prefix +
               fmt::format(
                   fmt::runtime(one_of(
                       {"NVRM: GPU {}.0: GPU has fallen off the bus.",
                        "NVRM: GPU at {}.0 has fallen off the bus.",
                        R"(NVRM: The NVIDIA GPU {}.0\x0aNVRM: (PCI ID: 10de:2330) installed in this system has\x0aNVRM: fallen off the bus)"})),
                   address);
      case 2:
      case 3:
        return prefix + one_of({"NVRM: GPU Board Serial Number: 1650124014249",
                                "r8169 eth0: RTL8168h, XID 541, IRQ 79", "NVRM: Xid (",
                                "NVRM: Xid (PCI:0000:9b:00): , x",
                                ("NVRM: Rate limiting GSP RPC error prints for GPU at "
                                 "PCI:0000:9b:00 (printing 1 of every 30)."),
                                ""});
      default:
        const auto number = static_cast<int>(13 + 7 * below(20));
        ++expected[{address + ".0", number, false}];
        return fmt::format(
            "{}NVRM: Xid ({}): {}, {}", prefix,
            one_of({"PCI:" + address, address, fmt::format("PCI:{:08X}:{:02X}:00", domain, bus),
                    "PCI:" + address + " GPU-I:05"}),
            number,
            one_of({"pid=31, name=a): 79, b, Ch 08", "pid='<unknown>', name=<unknown>, text",
                    "Ch 01 caused by previous Xid 149", ""}));
    }
  }

  /// The line with some bytes changed, and cut anywhere.
  std::string damaged(std::string text) {
    for (unsigned count = below(4); count > 0 && !text.empty(); --count) {
      text[below(text.size())] = static_cast<char>(below(256));
    }
    return text.substr(0, 1 + below(2 * text.size() + 1));
  }

  XidCounts expected;

 private:
  unsigned below(std::size_t limit) { return static_cast<unsigned>(random_() % limit); }
  std::string one_of(const std::vector<std::string>& choices) {
    return choices[below(choices.size())];
  }

  void make_old(const std::string& address) {
    for (const auto& [key, count] : std::exchange(expected, {})) {
      const auto& [own, number, is_old] = key;
      expected[{own, number, is_old || own == address}] += count;
    }
  }

  std::mt19937 random_;
};

TEST(XidLog, CountsWhatWasWrittenInAnyForm) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    LogWriter writer(seed);
    XidLog log;
    for (int line = 0; line < 100; ++line) {
      log.read(writer.line(), missing);
    }
    ASSERT_EQ(counts_in(log), writer.expected) << "seed " << seed;
  }
}

TEST(XidLog, GivesOnlyKnownCausesForDamagedLines) {
  LogWriter writer(1);
  XidLog log;
  for (int line = 0; line < 20'000; ++line) {
    log.read(writer.damaged(writer.line()), missing);
  }
  ASSERT_GT(log.devices().size(), 6);
  for (const auto& [address, device] : log.devices()) {
    for (const ObservationRow& row : observations_of(device.xids)) {
      ASSERT_TRUE(rules().causes.contains(row.cause)) << row.log_line;
    }
  }
}

TEST(XidLog, FollowsAMessageOverSeveralLinesAndAnEarlierBoot) {
  XidLog log;
  for (const char* line : {"NVRM: Xid (PCI:0000:01:00): 119, x", "[ 0.0] Linux version 6.8.0",
                           "NVRM: The NVIDIA GPU 0000:18:00.0",
                           "  NVRM: (PCI ID: 10de:2330) installed in this system has",
                           "  NVRM: fallen off the bus and is not responding to commands."}) {
    log.read(line, missing);
  }
  EXPECT_EQ(counts_in(log),
            (XidCounts{{{"0000:01:00.0", 119, true}, 1}, {{"0000:18:00.0", 79, false}, 1}}));
}

TEST(KernelLog, GivesATimeOnlyToWhatComesDuringTheRun) {
  const TemporaryFolder folder;
  std::ofstream(folder.path / "log") << "NVRM: Xid (PCI:0000:01:00): 13, x\r\n";
  Evidence evidence({.kernel_log = folder.path / "log", .root = folder.path}, "", true);
  std::ofstream(folder.path / "log", std::ios::app) << "NVRM: Xid (PCI:0000:01:00): 31, x\n";
  evidence.update(7, false);
  Measured seen;
  evidence.report({.node = "n1"}, 0, seen);
  ASSERT_EQ(seen.observations.size(), 2);
  EXPECT_TRUE(std::isnan(seen.observations[0].row.time));
  EXPECT_EQ(std::tuple(seen.observations[1].row.time, seen.observations[1].row.cause),
            std::tuple(7, "application-xid"));
}

TEST(Growth, CountsNeitherOldErrorsNorAClearedCounter) {
  Growth growth(250);
  for (const double count : {252.0, missing, 0.0, 3.0}) {
    growth.update(count, 1);
  }
  EXPECT_EQ(growth.in({}).value, 5);
}

}  // namespace
}  // namespace gpumuster
