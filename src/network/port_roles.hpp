// Tells the ports that carry jobs' traffic from those for storage and management.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "src/network/fabric.hpp"

namespace gpumuster::network {

using Ports = std::vector<const Port*>;

/// Of equally common ones, the greatest.
template <class T>
T commonest(const std::vector<T>& values) {
  std::map<T, int> counts;
  for (const T& value : values) {
    ++counts[value];
  }
  return counts.empty() ? T{}
                        : std::ranges::max_element(counts.rbegin(), counts.rend(), {},
                                                   &std::pair<const T, int>::second)
                              ->first;
}

inline double known(double rate) { return std::isnan(rate) ? 0 : rate; }

/// What the job's nodes show of their ports together, so that a sick one keeps its role.
class UsualPorts {
 public:
  explicit UsualPorts(const std::vector<const RankView*>& nodes);

  /// Whether any node has such a port cabled. RDMA ports are such by their board and link layer,
  /// whatever they are called, and other interfaces by their name.
  [[nodiscard]] bool is_in_use(const Port& port) const {
    return best_rates_.contains(kind_of(port));
  }
  /// The best that such a port has trained at, or 0.
  [[nodiscard]] double rate(const Port& port) const { return best_rates_.at(kind_of(port)); }

  /// As a container bridge does, or any port of "nodes" that are one machine.
  [[nodiscard]] bool leads_nowhere(const Port& port) const;

  static std::string kind_of(const Port& port) {
    return port.is_rdma() ? port.link_layer + " " + port.model : port.name;
  }

 private:
  std::map<std::string, double> best_rates_;
  std::map<std::string, std::set<const RankView*>> holders_;
};

/// A node's ports for jobs, up or down. Of RDMA ports those are of the kind in use that has the
/// most bandwidth in all.
Ports job_ports(const RankView& node, const UsualPorts& usual, std::size_t gpus);

/// The ports of a kind that no node has up, where the node has more such adapters than `chosen`.
/// They may be all its ports for jobs, with those for storage left.
Ports idle_majority(const RankView& node, const UsualPorts& usual, const Ports& chosen);

/// Whether a port that is down or slow may well be so by design, among a node's `chosen` ones: a
/// card's second port, or one beyond a good port for each GPU.
bool may_be_spare(const Port& port, const Ports& chosen, std::size_t gpus);

/// Whether it is down, or slower than one of its kind among the node's `chosen` ones.
bool is_short(const Port& port, const Ports& chosen);

}  // namespace gpumuster::network
