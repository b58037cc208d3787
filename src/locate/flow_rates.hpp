// What the rounds so far have shown, from which the retests are chosen.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "src/network/rounds.hpp"

namespace gpumuster::network {

/// What one direction of a pair has carried.
struct FlowRate {
  int from = 0;
  int to = 0;
  /// The same for the flows of one round.
  int round = 0;
  /// Bytes a second. 0 where nothing arrived.
  double rate = 0;
  /// Whether its round loaded uplinks on purpose.
  bool is_across = false;
  bool is_retest = false;
};

using FlowRates = std::vector<FlowRate>;

/// The ends that have been tried and have never carried anything.
std::vector<bool> dead_ends(const Fabric& fabric, const FlowRates& flows);

/// The share of the healthy rate under which a part is measured again.
double suspect_share(const Fabric& fabric, bool of_uplinks);

/// Noise and faults only lower a rate, so the healthy one is near the top.
double upper_quartile(std::vector<double> values);

/// The best that each end has done, with any partner.
class BestRates {
 public:
  BestRates(const Fabric& fabric, const FlowRates& flows);

  /// In its slower direction. `missing` if it has not been tried.
  [[nodiscard]] double of(int end) const { return std::fmin(sent_[end], received_[end]); }
  [[nodiscard]] bool is_good(int end) const { return is_good_[end]; }
  /// What the flow would carry if nothing between its ends held it back.
  [[nodiscard]] double offered(const FlowRate& flow) const {
    return std::min(sent_[flow.from], received_[flow.to]);
  }

 private:
  std::vector<double> sent_;
  std::vector<double> received_;
  std::vector<bool> is_good_;
};

}  // namespace gpumuster::network
