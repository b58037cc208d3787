#include "src/rules/architectures.hpp"

#include <fmt/core.h>

#include <cmath>
#include <regex>

namespace gpumuster {
namespace {

double entry_in(const Figures& figures, const std::string& name) {
  const auto found = figures.find(name);
  return found == figures.end() ? missing : found->second;
}

}  // namespace

double Architecture::operator[](const std::string& name) const { return entry_in(figures, name); }

Architecture architecture_of(const std::string& capability, double peak_bandwidth) {
  if (capability.empty()) {
    return {};
  }
  const auto& known = rules().architectures;
  const double number = std::stod(capability);
  const auto above = known.upper_bound(number);
  const auto& [key, figures] = *(above == known.begin() ? above : std::prev(above));
  if (std::floor(number) <= std::floor(key)) {
    return {figures};
  }
  const bool is_large = peak_bandwidth >= rules().large_from;
  return {known.at(is_large ? rules().future_large : rules().future_small), true};
}

ModelRule rule_for_model(const std::string& model) {
  for (const ModelRule& rule : rules().models) {
    if (std::regex_match(model, std::regex(rule.name))) {
      return rule;
    }
  }
  return {};
}

double default_power_limit(const std::string& model, double stated) {
  return stated > 0 ? stated : rule_for_model(model).power_limit_w;
}

double figure_for(const std::string& model, const Figures& figures) {
  double product = missing;
  for (const auto& [pattern, figure] : figures) {
    if (std::regex_search(model, std::regex(pattern))) {
      product = std::isnan(product) ? figure : product * figure;
    }
  }
  return product;
}

double pcie_rate(double generation, double width) {
  return 1e9 * width * entry_in(rules().pcie_lane_gb_per_s, fmt::format("{:.0f}", generation));
}

}  // namespace gpumuster
