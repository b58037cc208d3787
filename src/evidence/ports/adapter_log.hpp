// What the kernel's log says of network adapters.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "src/evidence/ports/ports.hpp"
#include "src/record/component_row.hpp"

namespace gpumuster {

class AdapterLog {
 public:
  explicit AdapterLog(const std::vector<Port>& ports);

  void read(std::string_view line, double time);

  [[nodiscard]] std::vector<Observation> observations(const std::string& node) const;

 private:
  struct Adapter {
    std::vector<std::string> ports;
    /// By cause.
    std::map<std::string, ObservationRow> seen;
  };

  /// By PCI address.
  std::map<std::string, Adapter> adapters_;
};

}  // namespace gpumuster
