#include "src/evidence/driver/xid_log.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <tuple>
#include <utility>

#include "src/evidence/driver/nvml_abi.hpp"
#include "src/rules/rules.hpp"

namespace gpumuster {
namespace {

constexpr int xid_cleanup = 45;
constexpr int xid_double_bit_error = 48;
constexpr int xid_remapped = 63;
constexpr int xid_not_remapped = 64;
constexpr int xid_nvlink = 74;
constexpr int xid_off_the_bus = 79;
constexpr int xid_recovery_action = 154;
constexpr std::size_t longest_kept_line = 300;
/// So that a log full of nonsense cannot fill the file.
constexpr std::size_t most_kinds_of_a_device = 64;

bool holds(std::string_view text, std::string_view words) {
  return text.find(words) != std::string_view::npos;
}

/// Empty if the words are not there.
std::string_view after(std::string_view text, std::string_view words) {
  const std::size_t place = text.find(words);
  return place == std::string_view::npos ? "" : text.substr(place + words.size());
}

/// Takes the number off the front of `text`.
std::optional<unsigned> take_number(std::string_view& text, int base) {
  unsigned number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base);
  text.remove_prefix(end - text.data());
  return error == std::errc() ? std::optional(number) : std::nullopt;
}

/// From "PCI:0000:9B:00", "0000:9b:00.0" or "9b:00" at the front of `text`. Else empty.
std::string address_at(std::string_view text) {
  text.remove_prefix(text.starts_with("PCI:") ? 4 : 0);
  std::vector<unsigned> numbers;
  while (const auto number = take_number(text, 16)) {
    numbers.push_back(*number);
    if (numbers.size() == 3 || !text.starts_with(':')) {
      break;
    }
    text.remove_prefix(1);
  }
  if (numbers.size() == 2) {
    numbers.insert(numbers.begin(), 0);
  }
  return numbers.size() == 3
             ? fmt::format("{:04x}:{:02x}:{:02x}.0", numbers[0], numbers[1], numbers[2])
             : "";
}

Gravity gravity_in(std::string_view report) {
  if (holds(report, " Non-fatal") || holds(report, " Nonfatal ")) {
    return Gravity::nonfatal;
  }
  return holds(report, " Fatal") ? Gravity::fatal : Gravity::unstated;
}

/// Whether the registers in "on link 4(0x1, 0x0, ...)" hold only bits that the catalogue ignores.
bool has_only_harmless_bits(std::string_view report) {
  constexpr unsigned harmless_in_first = 1U | (1U << 23U) | (1U << 30U);
  std::string_view rest = after(after(report, " link "), "(0x");
  const unsigned first = take_number(rest, 16).value_or(0);
  while (rest.starts_with(", 0x0")) {
    rest.remove_prefix(std::string_view(", 0x").size());
    if (take_number(rest, 16) != 0U) {
      return false;
    }
  }
  return first != 0 && (first & ~harmless_in_first) == 0 && rest.starts_with(')');
}

std::string cause_of(const Xid& xid, const std::vector<Xid>& all) {
  const auto comes_with = [&](auto is_wanted) {
    return std::ranges::any_of(
        all, [&](const Xid& other) { return !other.is_old && is_wanted(other.number); });
  };
  if (xid.is_old) {
    return "old-xid";
  }
  if (xid.of_switch) {
    return xid.gravity == Gravity::fatal ? "nvswitch-error" : "harmless-xid";
  }
  if (xid.number == xid_recovery_action && xid.recovery_action > 0) {
    return cause_of_recovery_action(xid.recovery_action);
  }
  if (xid.number == xid_cleanup && !comes_with([](int other) { return other != xid_cleanup; })) {
    return "xid-cleanup";
  }
  if (xid.number == xid_double_bit_error &&
      !comes_with([](int other) { return other == xid_not_remapped; })) {
    return comes_with([](int other) { return other == xid_remapped; }) ? "xid-remapped-memory"
                                                                       : "unrepaired-memory";
  }
  if (xid.number == xid_nvlink && xid.gravity == Gravity::nonfatal) {
    return "harmless-xid";
  }
  const auto listed = rules().xids.find(xid.number);
  if (listed == rules().xids.end()) {
    return "unknown-xid";
  }
  if (listed->second == "xid-nvlink5" && xid.gravity != Gravity::unstated) {
    return xid.gravity == Gravity::fatal ? "xid-nvlink" : "harmless-xid";
  }
  return listed->second;
}

}  // namespace

void XidLog::read(std::string_view line, double time) {
  if (const auto report = after(line, "NVRM: Xid ("); !report.empty()) {
    read_report(line, report, false, time);
  } else if (const auto of_switch = after(line, "SXid ("); !of_switch.empty()) {
    read_report(line, of_switch, true, time);
  } else if (const auto header = after(line, "NVRM: GPU at PCI:"); holds(header, ": GPU-")) {
    // The driver writes this before the first Xid since it has started that GPU.
    if (const std::string address = address_at(header); !address.empty()) {
      note_reset(address);
      const std::string_view uuid = after(header, ": GPU-");
      devices_[address].uuid =
          fmt::format("GPU-{}", uuid.substr(0, uuid.find_first_not_of("0123456789abcdef-")));
    }
  } else if (holds(line, "NVRM: loading NVIDIA") || holds(line, "Linux version ")) {
    note_load(holds(line, "Linux version "));
  } else if (holds(line, ": reset done") || holds(line, ": enabling device")) {
    for (const char* driver : {"vfio-pci ", "nvidia "}) {
      note_reset(address_at(after(line, driver)));
    }
  } else if (holds(line, "NVRM:") || holds(line, "nvidia")) {
    for (const char* words : {"NVRM: GPU ", "NVRM: GPU at ", "The NVIDIA GPU ",
                              " (PCI:", "nvidia: probe of ", "nvidia "}) {
      if (std::string address = address_at(after(line, words)); !address.empty()) {
        last_named_ = std::move(address);
      }
    }
    read_failed_start(line, time);
    if (holds(line, "NVRM:") && holds(line, "fallen off the bus") && !last_named_.empty()) {
      add(last_named_, {.number = xid_off_the_bus,
                        .time = time,
                        .line = std::string(line.substr(line.find("NVRM:"), longest_kept_line))});
    }
  }
}

void XidLog::read_failed_start(std::string_view line, double time) {
  // The first comes once, after all GPUs. The others are the kernel's, and name each.
  const bool is_of_probe = holds(line, "probe routine failed") ||
                           holds(line, "nvidia: probe of ") ||
                           holds(line, "probe with driver nvidia failed");
  if (last_named_.empty() || (!is_of_probe && !holds(line, "RmInitAdapter failed"))) {
    return;
  }
  const std::string cause = is_of_probe ? "probe-failed" : "start-failed";
  std::vector<ObservationRow>& rows = devices_[last_named_].failed_starts;
  auto row = std::ranges::find(rows, cause, &ObservationRow::cause);
  if (row == rows.end()) {
    row = rows.insert(row, {.cause = cause, .readings = 0});
  }
  ++row->readings;
  row->time = time;
  row->log_line = line.substr(std::min(line.find("NVRM:"), line.find("nvidia")), longest_kept_line);
  if (is_of_probe) {
    failed_in_this_load_.insert(last_named_);
  }
}

void XidLog::note_load(bool is_boot) {
  for (auto& [address, device] : devices_) {
    note_reset(address);
    // The driver prints its banner after it has probed the GPUs.
    if (is_boot || !failed_in_this_load_.contains(address)) {
      device.failed_starts.clear();
    }
    // A failed remapping outlasts every reset, but the node may boot with another card.
    for (Xid& xid : device.xids) {
      xid.is_old = xid.is_old || is_boot;
    }
  }
  failed_in_this_load_.clear();
  last_named_.clear();
}

void XidLog::read_report(std::string_view line, std::string_view report, bool of_switch,
                         double time) {
  const std::string address = address_at(report);
  std::string_view rest = after(report, "): ");
  const std::optional<unsigned> number = take_number(rest, 10);
  if (address.empty() || !number || !rest.starts_with(',')) {
    return;
  }
  ++reports_;
  Xid xid{.number = static_cast<int>(*number),
          .of_switch = of_switch,
          .gravity = gravity_in(rest),
          .time = time,
          .line = std::string(
              line.substr(line.find(of_switch ? "SXid (" : "Xid ("), longest_kept_line))};
  if (xid.number == xid_nvlink && !of_switch) {
    xid.gravity = has_only_harmless_bits(rest) ? Gravity::nonfatal : Gravity::unstated;
  }
  if (std::string_view action = after(rest, " to 0x");
      xid.number == xid_recovery_action && !action.empty()) {
    xid.recovery_action = take_number(action, 16).value_or(0);
    if (xid.recovery_action == 0) {
      note_reset(address);
      return;
    }
  }
  add(address, std::move(xid));
}

void XidLog::add(const std::string& address, Xid xid) {
  const auto kind_of = [](const Xid& each) {
    return std::tuple(each.number, each.of_switch, each.gravity, each.recovery_action, each.is_old);
  };
  std::vector<Xid>& xids = devices_[address].xids;
  xid.count = std::max(xid.count, 1);
  if (const auto like = std::ranges::find(xids, kind_of(xid), kind_of); like != xids.end()) {
    xid.count += like->count;
    *like = std::move(xid);
  } else if (xids.size() < most_kinds_of_a_device) {
    xids.push_back(std::move(xid));
  }
}

void XidLog::note_reset(const std::string& address) {
  if (const auto device = devices_.find(address); device != devices_.end()) {
    for (Xid& xid : std::exchange(device->second.xids, {})) {
      add(address, {.number = xid.number,
                    .of_switch = xid.of_switch,
                    .is_old = xid.is_old || xid.number != xid_not_remapped,
                    .count = xid.count,
                    .time = xid.time,
                    .line = std::move(xid.line)});
    }
  }
}

std::vector<ObservationRow> observations_of(const std::vector<Xid>& xids) {
  std::vector<ObservationRow> rows;
  rows.reserve(xids.size());
  for (const Xid& xid : xids) {
    rows.push_back({.cause = cause_of(xid, xids),
                    .value = static_cast<double>(xid.number),
                    .readings = xid.count,
                    .time = xid.time,
                    .detail = fmt::format("{} {}", xid.of_switch ? "SXid" : "Xid", xid.number),
                    .log_line = xid.line});
  }
  return rows;
}

std::string recovery_action_name(unsigned action) {
  return action < nvml::recovery_actions.size() ? nvml::recovery_actions.at(action)
                                                : std::to_string(action);
}

std::string cause_of_recovery_action(unsigned action) {
  const std::string name = recovery_action_name(action);
  if (name == "drain-p2p") {
    return "peer-traffic-stopped";
  }
  if (name == "recover-imex") {
    return "imex-domain";
  }
  return name == "reboot" ? "reboot-required" : "reset-required";
}

}  // namespace gpumuster
