// The driver's error reports: Xids of GPUs, and SXids of NVSwitches.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "src/record/component_row.hpp"

namespace gpumuster {

/// What a line says of itself. Only those of NVLinks and NVSwitches do.
enum class Gravity : std::uint8_t { unstated, nonfatal, fatal };

/// All like reports of one device.
struct Xid {
  int number = 0;
  bool of_switch = false;
  Gravity gravity = Gravity::unstated;
  /// What Xid 154 asks for, as one of `nvml::recovery_actions`.
  unsigned recovery_action = 0;
  /// Whether the device has been reset since.
  bool is_old = false;
  int count = 0;
  /// Of the latest, on the run's clock.
  double time = missing;
  std::string line;
};

/// Follows a kernel log. A line may begin with anything, so that /dev/kmsg, every form of `dmesg`,
/// the journal and syslog files all read alike.
class XidLog {
 public:
  struct Device {
    /// Where the log has named it.
    std::string uuid;
    std::vector<Xid> xids;
    /// That the driver could not take it or start it, since the driver was last loaded.
    std::vector<ObservationRow> failed_starts;
  };

  void read(std::string_view line, double time);

  /// How many lines were reports of an Xid or SXid.
  [[nodiscard]] std::int64_t reports() const { return reports_; }

  /// By PCI address, as "0000:9b:00.0".
  [[nodiscard]] const std::map<std::string, Device>& devices() const { return devices_; }

 private:
  void read_report(std::string_view line, std::string_view report, bool of_switch, double time);
  void add(const std::string& address, Xid xid);
  void read_failed_start(std::string_view line, double time);
  void note_reset(const std::string& address);
  /// The driver has been loaded, or with `is_boot` the kernel.
  void note_load(bool is_boot);

  std::map<std::string, Device> devices_;
  /// The subject of a message that goes on over several lines.
  std::string last_named_;
  /// The GPUs that have failed the probe of a load whose banner is still to come.
  std::set<std::string> failed_in_this_load_;
  std::int64_t reports_ = 0;
};

/// A row for each of one device's Xids, with the cause that NVIDIA's catalogue gives it.
std::vector<ObservationRow> observations_of(const std::vector<Xid>& xids);

std::string recovery_action_name(unsigned action);
std::string cause_of_recovery_action(unsigned action);

}  // namespace gpumuster
