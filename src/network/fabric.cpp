#include "src/network/fabric.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <sstream>

#include "src/base/errors.hpp"
#include "src/network/odd_ports.hpp"
#include "src/network/port_roles.hpp"

namespace gpumuster::network {
namespace {

using Names = std::vector<std::string>;

bool is_named(const Port& port, const std::string& name) {
  return name == port.name || (port.is_rdma() && name == port.rdma_device);
}

Ports named_ports(const RankView& node, const Names& adapters) {
  Ports ports;
  for (const Port& port : node.ports) {
    if (std::ranges::any_of(adapters, [&](const auto& name) { return is_named(port, name); })) {
      ports.push_back(&port);
    }
  }
  return ports;
}

void check_adapters(const std::vector<const RankView*>& nodes, const Names& adapters) {
  for (const std::string& name : adapters) {
    if (std::ranges::all_of(nodes,
                            [&](auto* node) { return named_ports(*node, {name}).empty(); })) {
      Names present;
      std::ranges::transform(nodes.front()->ports, std::back_inserter(present), &Port::name);
      refuse(
          "--adapters: no node has an RDMA port, or an interface with an address, called '{}'; "
          "{} has {}",
          name, nodes.front()->node,
          present.empty() ? "none" : fmt::format("{}", fmt::join(present, ", ")));
    }
  }
}

/// Ports of one name form a rail. Where a node calls its ports otherwise than most, they take
/// the rails in order, or if it has fewer fill those that it lacks. Gives each rail's name and its
/// port on each node, or null.
std::vector<std::pair<std::string, Ports>> into_rails(const std::vector<Ports>& chosen) {
  using Key = std::pair<std::string, std::string>;
  std::vector<std::vector<Key>> lists;
  for (const Ports& ports : chosen) {
    if (!ports.empty()) {
      std::ranges::transform(ports, std::back_inserter(lists.emplace_back()),
                             [](const Port* port) { return Key(port->name, port->link_layer); });
    }
  }
  std::vector<Key> keys = commonest(lists);
  const std::size_t usual = keys.size();
  std::vector<std::pair<std::string, Ports>> rails;
  for (std::size_t node = 0; node < chosen.size(); ++node) {
    std::vector<bool> taken(usual);
    const bool is_renamed = chosen[node].size() == usual &&
                            std::ranges::equal(chosen[node], std::span(keys).first(usual), {},
                                               &Port::link_layer, &Key::second);
    for (std::size_t rail = 0; rail < usual && !is_renamed; ++rail) {
      taken[rail] = std::ranges::count(chosen[node], keys[rail].first, &Port::name) > 0;
    }
    for (const Port* port : chosen[node]) {
      const Key key(port->name, port->link_layer);
      std::size_t rail = is_renamed ? usual : std::ranges::find(keys, key) - keys.begin();
      for (std::size_t free = 0; rail >= usual && free < usual; ++free) {
        if (!taken[free] && keys[free].second == key.second) {
          taken[rail = free] = true;
        }
      }
      if (rail == keys.size()) {
        keys.push_back(key);
      }
      while (rails.size() < keys.size()) {
        rails.emplace_back(keys[rails.size()].first, Ports(chosen.size()));
      }
      rails[rail].second[node] = port;
    }
  }
  return rails;
}

/// A rail with two generations of adapters becomes two, so that no port is held back by its
/// partner. Gives each port's usual rate, by which to part them.
std::vector<double> usual_rates(const Ports& ports) {
  std::map<std::string, std::vector<double>> by_model;
  std::vector<double> all;
  for (const Port* port : ports) {
    if (port != nullptr && port->is_active) {
      by_model[port->model].push_back(all.emplace_back(known(port->rate)));
    }
  }
  std::map<std::string, double> of_model;
  for (const auto& [model, rates] : by_model) {
    of_model[model] = commonest(rates.size() > 1 ? rates : all);
  }
  const double of_most = commonest(all);
  std::vector<double> rates;
  for (const Port* port : ports) {
    rates.push_back(port != nullptr && port->is_active ? of_model[port->model] : of_most);
  }
  return rates;
}

/// The rank whose GPU shares the most bridges with the port, and of those the least busy.
int nearest_rank(const Port& port, const std::vector<int>& candidates,
                 const std::vector<RankView>& ranks, std::vector<int>& driven) {
  const std::filesystem::path adapter = port.pci_path;
  const int rank = *std::ranges::max_element(candidates, {}, [&](int candidate) {
    const std::filesystem::path gpu = ranks[candidate].gpu_path;
    return std::pair(std::distance(gpu.begin(), std::ranges::mismatch(gpu, adapter).in1),
                     -driven[candidate]);
  });
  ++driven[rank];
  return rank;
}

void enter_switches(const FabricNode& node, Record& record) {
  std::string above;
  for (const std::string& name : node.switches) {
    if (name != above) {
      record.components.enter(
          {.kind = ComponentKind::network_switch, .name = name, .plugged_into = above});
    }
    above = name;
  }
  record.components.enter({.name = node.name, .node = node.name, .plugged_into = above});
}

ComponentRow row_of(const Port& port, const FabricNode& node, const std::string& rail) {
  return {.kind = ComponentKind::port,
          .name = port.name,
          .node = node.name,
          .model = port.model,
          .serial = port.is_rdma() ? port.address : "",
          .firmware = port.firmware,
          .plugged_into = node.switches.empty() || rail.empty() ? "" : node.switches.back(),
          .rail = rail,
          .used_for = rail.empty() ? "" : for_jobs,
          .link_layer = port.link_layer,
          .link_rate = port.rate,
          .pcie_rate = port.pcie_rate};
}

/// Adds the rails of one turn. A port that is down, or absent among its like, is observed.
void add_turn(const std::string& name, const Ports& ports, const std::vector<Ports>& chosen,
              const BestRates& best, Fabric& fabric, Record& record, Measured& seen) {
  const int turn = fabric.turns();
  const std::vector<double> rates = usual_rates(ports);
  const std::set<double> kinds(rates.begin(), rates.end());
  const auto is_up = [](const Port* port) { return port != nullptr && port->is_active; };
  const auto is_usual = 2 * std::ranges::count_if(ports, is_up) > std::ssize(ports);
  for (const double rate : kinds) {
    const Rail rail{kinds.size() == 1 ? name : fmt::format("{}@{:g}", name, rate * 8 / 1e9), turn,
                    rate > 0 ? rate : missing};
    std::vector<End> ends;
    std::vector<PlacedPort> present;
    for (int node = 0; node < std::ssize(ports); ++node) {
      const Port* port = ports[node];
      if (rates[node] != rate) {
        continue;
      }
      if (port != nullptr) {
        present.push_back({row_of(*port, fabric.nodes[node], rail.name), port});
        record.components.enter(present.back().component);
      }
      if (is_up(port)) {
        ends.push_back({node, static_cast<int>(fabric.rails.size()), 0, *port});
      } else if (port == nullptr && is_usual && !chosen[node].empty() &&
                 chosen[node].front()->model == (*std::ranges::find_if(ports, is_up))->model) {
        seen.observations.push_back(
            {row_of({.name = name}, fabric.nodes[node], rail.name), {.cause = "port-missing"}});
      }
    }
    std::ranges::move(odd_ports_among(present, best), std::back_inserter(seen.observations));
    if (ends.size() > 1) {
      fabric.rails.push_back(rail);
      fabric.ends.insert(fabric.ends.end(), ends.begin(), ends.end());
    }
  }
}

/// A job of one node has no rails, so its ports are held against each other.
void enter_lone_ports(const Ports& ports, const FabricNode& node, Record& record, Measured& seen) {
  std::vector<PlacedPort> placed;
  for (const Port* port : ports) {
    placed.push_back({row_of(*port, node, ""), port});
    placed.back().component.used_for = for_jobs;
    record.components.enter(placed.back().component);
  }
  std::ranges::move(odd_ports_among(placed, best_rates_of({ports})),
                    std::back_inserter(seen.observations));
}

/// A port is left out only if no node shows that it is meant to be good. A card's second port may
/// be cabled on a few.
void leave_out_spares(std::vector<Ports>& chosen, const std::vector<std::size_t>& gpus) {
  const std::vector<Ports> all = chosen;
  for (const auto& [name, ports] : into_rails(all)) {
    std::size_t present = 0;
    std::size_t spare = 0;
    std::size_t second = 0;
    for (std::size_t node = 0; node < ports.size(); ++node) {
      if (const Port* port = ports[node]) {
        ++present;
        spare += may_be_spare(*port, all[node], gpus[node]) ? 1 : 0;
        second += may_be_spare(*port, all[node], SIZE_MAX) ? 1 : 0;
      }
    }
    for (std::size_t node = 0; node < ports.size() && (spare == present || 2 * second > present);
         ++node) {
      std::erase(chosen[node], ports[node]);
    }
  }
}

/// Says of each RDMA port whether it is judged, and names those that may be all the node's.
void account_for_ports(const RankView& view, const FabricNode& node, const Ports& chosen,
                       const Ports& idle, Measured& seen) {
  for (const Port& port : view.ports) {
    const bool is_idle = std::ranges::count(idle, &port) > 0;
    const bool is_judged = is_idle || std::ranges::count(chosen, &port) > 0;
    ComponentRow row = row_of(port, node, "");
    if (is_idle) {
      row.used_for = for_jobs;
      seen.observations.push_back({row, {.cause = "rail-down"}});
    }
    if (is_judged || (port.is_rdma() && !port.manages_nvswitches)) {
      seen.sources.push_back(
          source_state(row, "port-state", is_judged,
                       "taken to be spare or for storage; --adapters overrules that"));
    }
  }
}

}  // namespace

Names switches_in(const std::string& address, const std::string& pattern, const std::string& node) {
  const auto split = [](const std::string& text) {
    Names parts;
    std::istringstream stream(text);
    for (std::string part; std::getline(stream, part, '.');) {
      parts.push_back(part);
    }
    return parts;
  };
  // A block is no switch, and mpirun can hand one node's address to all.
  const Names kinds = split(pattern);
  const auto levels = static_cast<std::size_t>(std::ranges::count(kinds, "switch"));
  const std::string own =
      "." + (address.ends_with("." + node) ? node : node.substr(0, node.find('.')));
  if (levels == 0 || levels + 1 != kinds.size() || !address.ends_with(own)) {
    return {};
  }
  const std::string path = address.substr(0, address.size() - own.size());
  const Names parts = split(path + ".");
  // Names may hold dots. Unless they can have equally many, only the leaf as a whole is known.
  if (parts.size() % levels != 0) {
    return {path};
  }
  const std::size_t each = parts.size() / levels;
  Names switches;
  for (std::size_t first = 0; first < parts.size(); first += each) {
    switches.push_back(fmt::format("{}", fmt::join(std::span(parts).subspan(first, each), ".")));
  }
  std::erase(switches, "");
  return switches;
}

int Fabric::depth() const { return nodes.empty() ? 0 : static_cast<int>(nodes[0].switches.size()); }

int Fabric::turns() const { return rails.empty() ? 0 : rails.back().turn + 1; }

const Names& Fabric::switches_of(int end) const { return nodes.at(ends.at(end).node).switches; }

ComponentRow Fabric::component_of(int end) const {
  const End& own = ends.at(end);
  const FabricNode& node = nodes.at(own.node);
  return own.port.name.empty() ? ComponentRow{.name = node.name, .node = node.name}
                               : row_of(own.port, node, rails.at(own.rail).name);
}

Fabric Fabric::of_whole_nodes() const {
  Fabric whole{nodes, {{}}};
  for (int node = 0; node < std::ssize(nodes); ++node) {
    whole.ends.push_back({.node = node, .rank = nodes[node].first_rank});
  }
  return whole;
}

Fabric find_fabric(const std::vector<RankView>& ranks, const Names& adapters, Record& record) {
  Fabric fabric;
  std::vector<const RankView*> nodes;
  std::map<std::string, std::vector<int>> ranks_on;
  for (int rank = 0; rank < std::ssize(ranks); ++rank) {
    const RankView& view = ranks[rank];
    if (!ranks_on.contains(view.node)) {
      nodes.push_back(&view);
      fabric.nodes.push_back({view.node, rank, view.switches});
    }
    ranks_on[view.node].push_back(rank);
  }
  check_adapters(nodes, adapters);

  const auto levels = [](const FabricNode& node) { return node.switches.size(); };
  const auto [lowest, highest] = std::ranges::minmax(fabric.nodes, {}, levels);
  const UsualPorts usual(nodes);
  std::vector<Ports> chosen;
  std::vector<std::size_t> gpus;
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    FabricNode& node = fabric.nodes[index];
    // A tree that leaves some nodes out cannot say whose traffic shares an uplink.
    node.switches = lowest.switches.empty() ? Names() : node.switches;
    while (!node.switches.empty() && levels(node) < levels(highest)) {
      node.switches.push_back(node.switches.back());
    }
    enter_switches(node, record);
    for (const Port& port : nodes[index]->ports) {
      if (port.is_rdma() || !port.pci_path.empty()) {
        record.components.enter(row_of(port, node, ""));
      }
    }
    gpus.push_back(ranks_on[node.name].size());
    chosen.push_back(adapters.empty() ? job_ports(*nodes[index], usual, gpus.back())
                                      : named_ports(*nodes[index], adapters));
  }
  if (adapters.empty()) {
    leave_out_spares(chosen, gpus);
  }

  Measured seen;
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    account_for_ports(
        *nodes[index], fabric.nodes[index], chosen[index],
        adapters.empty() ? idle_majority(*nodes[index], usual, chosen[index]) : Ports(), seen);
  }
  if (nodes.size() == 1) {
    enter_lone_ports(chosen[0], fabric.nodes[0], record, seen);
  } else {
    const BestRates best = best_rates_of(chosen);
    for (const auto& [name, ports] : into_rails(chosen)) {
      add_turn(name, ports, chosen, best, fabric, record, seen);
    }
    std::ranges::move(miscabled_ports(fabric), std::back_inserter(seen.observations));
  }
  for (Observation& observation : seen.observations) {
    observation.row.source = "sysfs";
  }
  record.add(std::move(seen));

  std::ranges::stable_sort(fabric.ends, {}, &End::node);
  std::vector<int> driven(ranks.size());
  for (int index = 0; index < std::ssize(fabric.ends); ++index) {
    End& end = fabric.ends[index];
    end.rank = nearest_rank(end.port, ranks_on[fabric.nodes[end.node].name], ranks, driven);
    record.components.enter(fabric.component_of(index));
  }
  return fabric;
}

}  // namespace gpumuster::network
