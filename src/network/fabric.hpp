// The job's network: which ports carry its traffic, which of them are alike, and their switches.
#pragma once

#include <string>
#include <vector>

#include "src/evidence/ports/ports.hpp"
#include "src/record/record.hpp"

namespace gpumuster::network {

/// What a rank knows of its node. Only the node's first rank fills in the last two.
struct RankView {
  std::string node;
  /// Its GPU's place in the PCI tree, if it has one.
  std::string gpu_path;
  std::vector<std::string> switches;
  std::vector<Port> ports;

  static void fields(auto&& visit) {
    visit("node", &RankView::node);
    visit("gpu_path", &RankView::gpu_path);
    visit("switches", &RankView::switches);
    visit("ports", &RankView::ports);
  }
};

/// The switches in Slurm's SLURM_TOPOLOGY_ADDR and its pattern, from the root down to the leaf.
/// None unless that is the address of this node in a tree.
std::vector<std::string> switches_in(const std::string& address, const std::string& pattern,
                                     const std::string& node);

struct FabricNode {
  std::string name;
  int first_rank = 0;
  /// Equally many for all nodes: a leaf that hangs higher than others is repeated.
  std::vector<std::string> switches;

  static void fields(auto&& visit) {
    visit("name", &FabricNode::name);
    visit("first_rank", &FabricNode::first_rank);
    visit("switches", &FabricNode::switches);
  }
};

/// Like ports that can reach each other, at most one on each node.
struct Rail {
  std::string name;
  /// Rails with the same turn have no node in common.
  int turn = 0;
  /// What its ports usually train to.
  double rate = missing;

  static void fields(auto&& visit) {
    visit("name", &Rail::name);
    visit("turn", &Rail::turn);
    visit("rate", &Rail::rate);
  }
};

/// Where a flow starts or ends: a port, or a whole node where MPI chooses the port.
struct End {
  int node = 0;
  int rail = 0;
  /// The rank that drives it.
  int rank = 0;
  Port port;

  static void fields(auto&& visit) {
    visit("node", &End::node);
    visit("rail", &End::rail);
    visit("rank", &End::rank);
    visit("port", &End::port);
  }
};

struct Fabric {
  std::vector<FabricNode> nodes;
  std::vector<Rail> rails;
  /// In the order of their nodes.
  std::vector<End> ends;

  /// The levels of switches. 0 where the topology is not known.
  [[nodiscard]] int depth() const;
  [[nodiscard]] int turns() const;
  [[nodiscard]] const std::vector<std::string>& switches_of(int end) const;
  [[nodiscard]] ComponentRow component_of(int end) const;

  /// The same nodes and switches, with one rail whose ends are the nodes themselves.
  [[nodiscard]] Fabric of_whole_nodes() const;

  static void fields(auto&& visit) {
    visit("nodes", &Fabric::nodes);
    visit("rails", &Fabric::rails);
    visit("ends", &Fabric::ends);
  }
};

/// Chooses the ports to test: those in `adapters`, or else those that carry a job's traffic.
/// Enters all ports and switches in the record, and observes those that differ from their like.
/// Throws a `UsageError` for a name in `adapters` that cannot be used.
Fabric find_fabric(const std::vector<RankView>& ranks, const std::vector<std::string>& adapters,
                   Record& record);

}  // namespace gpumuster::network
