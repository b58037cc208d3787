#include "src/locate/flow_rates.hpp"

#include <map>

#include "src/rules/rules.hpp"

namespace gpumuster::network {

double suspect_share(const Fabric& fabric, bool of_uplinks) {
  const bool is_rdma = fabric.ends.front().port.is_rdma();
  const double warn = rules().fabric.at(of_uplinks ? "uplink" : (is_rdma ? "rdma" : "tcp")).warn;
  return 1 / (1 + rules().peers.at("retest_from_share_of_warn") * warn);
}

double upper_quartile(std::vector<double> values) {
  const auto quartile = values.begin() + 3 * std::ssize(values) / 4;
  std::ranges::nth_element(values, quartile);
  return values.empty() ? 0 : *quartile;
}

BestRates::BestRates(const Fabric& fabric, const FlowRates& flows)
    : sent_(fabric.ends.size(), missing), received_(sent_), is_good_(sent_.size()) {
  for (const FlowRate& flow : flows) {
    sent_[flow.from] = std::fmax(sent_[flow.from], flow.rate);
    received_[flow.to] = std::fmax(received_[flow.to], flow.rate);
  }
  // By the rate that a rail trains to, so that a rail that is slow throughout is suspect too.
  std::map<double, double> healthy;
  const auto kind_of = [&](int end) {
    return std::fmax(fabric.rails[fabric.ends[end].rail].rate, 0);
  };
  for (const Ends& rail : ends_by_rail(fabric)) {
    std::vector<double> rates;
    for (const int end : rail) {
      if (of(end) > 0) {
        rates.push_back(of(end));
      }
    }
    double& rate = healthy[kind_of(rail.front())];
    rate = std::max(rate, upper_quartile(rates));
  }
  const double share = suspect_share(fabric, false);
  for (int end = 0; end < std::ssize(fabric.ends); ++end) {
    is_good_[end] = of(end) > 0 && of(end) >= share * healthy[kind_of(end)];
  }
}

std::vector<bool> dead_ends(const Fabric& fabric, const FlowRates& flows) {
  const BestRates best(fabric, flows);
  std::vector<bool> dead(fabric.ends.size());
  for (int end = 0; end < std::ssize(dead); ++end) {
    dead[end] = best.of(end) == 0;
  }
  return dead;
}

}  // namespace gpumuster::network
