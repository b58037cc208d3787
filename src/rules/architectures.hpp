// What a GPU's architecture, and failing that its name, say of it, as in
// analysis/gpumuster/machine/architectures.py.
#pragma once

#include <string>

#include "src/rules/rules.hpp"

namespace gpumuster {

struct Architecture {
  Figures figures;
  /// Whether it is newer than the rules, and has the figures of the newest of its size.
  bool is_future = false;

  /// Missing where it has no such figure.
  [[nodiscard]] double operator[](const std::string& name) const;
};

/// `capability` is as "9.0", or empty where it is not known.
Architecture architecture_of(const std::string& capability, double peak_bandwidth);

/// Empty for most models.
ModelRule rule_for_model(const std::string& model);

/// The one that the driver has `stated`, or else the model's.
double default_power_limit(const std::string& model, double stated);

/// The product of the figures whose regular expression is in the name, or else missing.
double figure_for(const std::string& model, const Figures& figures);

/// Bytes a second.
double pcie_rate(double generation, double width);

}  // namespace gpumuster
