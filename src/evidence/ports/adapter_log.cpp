#include "src/evidence/ports/adapter_log.hpp"

#include <cmath>

namespace gpumuster {

AdapterLog::AdapterLog(const std::vector<Port>& ports) {
  for (const Port& port : ports) {
    if (!port.pci_path.empty()) {
      adapters_[std::filesystem::path(port.pci_path).filename()].ports.push_back(port.name);
    }
  }
}

void AdapterLog::read(std::string_view line, double time) {
  const auto says = [&](std::string_view words) {
    return line.find(words) != std::string_view::npos;
  };
  const char* cause = nullptr;
  if (says("health compromised")) {
    cause = "adapter-firmware";
  } else if (says("Link down") || says("Link is Down")) {
    cause = "logged-link-downs";
  }
  const bool is_boot = says("Linux version ");
  const bool has_recovered = says("health recovery succeeded") || says("firmware version:");
  if (cause == nullptr && !is_boot && !has_recovered) {
    return;
  }
  for (auto& [address, adapter] : adapters_) {
    if (is_boot) {
      adapter.seen.clear();
    } else if (says(address) && has_recovered) {
      adapter.seen.erase("adapter-firmware");
    } else if (says(address)) {
      constexpr std::size_t longest_kept_line = 300;
      ObservationRow& row = adapter.seen[cause];
      row = {.cause = cause,
             .value = std::fmax(row.value, 0) + 1,
             .time = time,
             .log_line = std::string(line.substr(line.find(address), longest_kept_line))};
    }
  }
}

std::vector<Observation> AdapterLog::observations(const std::string& node) const {
  std::vector<Observation> all;
  for (const auto& [address, adapter] : adapters_) {
    for (const std::string& port : adapter.ports) {
      for (const auto& [cause, row] : adapter.seen) {
        all.push_back({{.kind = ComponentKind::port, .name = port, .node = node}, row});
      }
    }
  }
  return all;
}

}  // namespace gpumuster
