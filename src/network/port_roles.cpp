#include "src/network/port_roles.hpp"

namespace gpumuster::network {
namespace {

template <class Score>
void keep_best(Ports& ports, Score score) {
  if (!ports.empty()) {
    const auto best = score(*std::ranges::max_element(ports, {}, score));
    std::erase_if(ports, [&](const Port* port) { return score(port) < best; });
  }
}

/// How many cards of that port's kind those ports are on.
std::size_t cards_like(const Port& port, const Ports& ports) {
  std::set<std::string> cards;
  for (const Port* other : ports) {
    if (UsualPorts::kind_of(*other) == UsualPorts::kind_of(port)) {
      cards.insert(other->card());
    }
  }
  return cards.size();
}

Ports ports_where(const RankView& node, const UsualPorts& usual, bool are_in_use) {
  Ports ports;
  for (const Port& port : node.ports) {
    if (usual.is_in_use(port) == are_in_use && !usual.leads_nowhere(port) &&
        !port.manages_nvswitches) {
      ports.push_back(&port);
    }
  }
  return ports;
}

}  // namespace

UsualPorts::UsualPorts(const std::vector<const RankView*>& nodes) {
  for (const RankView* node : nodes) {
    for (const Port& port : node->ports) {
      holders_[port.address].insert(node);
      if (port.is_active || port.is_cabled) {
        double& best = best_rates_[kind_of(port)];
        best = std::fmax(best, port.rate);
      }
    }
  }
}

bool UsualPorts::leads_nowhere(const Port& port) const {
  // EFA, and virtual functions that were given none, have a GUID of zeros.
  return port.address.find_first_not_of("0:") != std::string::npos &&
         holders_.at(port.address).size() > 1;
}

Ports job_ports(const RankView& node, const UsualPorts& usual, std::size_t gpus) {
  Ports ports = ports_where(node, usual, true);
  keep_best(ports, [](const Port* port) { return port->is_rdma(); });
  if (ports.empty() || !ports.front()->is_rdma()) {
    keep_best(ports, [&](const Port* port) {
      return std::tuple(!port->pci_path.empty(), usual.rate(*port), !port->is_main);
    });
    return ports;
  }
  const Ports all = ports;
  // A card's second port counts only where it is cabled.
  const auto count = [&](const auto& is_alike) {
    std::set<std::string> cards;
    std::size_t cabled = 0;
    for (const Port* other : all) {
      if (is_alike(*other)) {
        cards.insert(other->card());
        cabled += other->is_active || other->is_cabled ? 1 : 0;
      }
    }
    return std::max(cards.size(), cabled);
  };
  keep_best(ports, [&](const Port* port) {
    const std::size_t alike = count([&](const Port& other) {
      return other.link_layer == port->link_layer && usual.rate(other) == usual.rate(*port);
    });
    return std::tuple(usual.rate(*port) * static_cast<double>(alike), usual.rate(*port),
                      port->link_layer == "InfiniBand");
  });
  // Storage ports of the same rate are of another board, and come on top of one for each GPU.
  const auto on_its_board = [&](const Port* port) {
    return count([&](const Port& other) {
      return UsualPorts::kind_of(other) == UsualPorts::kind_of(*port);
    });
  };
  Ports of_one_board = ports;
  keep_best(of_one_board, on_its_board);
  return on_its_board(of_one_board.front()) >= gpus ? of_one_board : ports;
}

Ports idle_majority(const RankView& node, const UsualPorts& usual, const Ports& chosen) {
  Ports idle = ports_where(node, usual, false);
  const Ports all = idle;
  const auto in_use = static_cast<std::size_t>(std::ranges::count_if(chosen, &Port::is_rdma));
  std::erase_if(idle, [&](const Port* port) {
    // Many boards have one Ethernet card that could do RDMA, and is not cabled.
    return !port->is_rdma() ||
           cards_like(*port, all) <=
               std::max<std::size_t>(in_use, port->link_layer == "InfiniBand" ? 0 : 1);
  });
  return idle;
}

bool is_short(const Port& port, const Ports& chosen) {
  return !port.is_active || std::ranges::any_of(chosen, [&](const Port* other) {
    return other->is_active && other->rate > port.rate &&
           UsualPorts::kind_of(*other) == UsualPorts::kind_of(port);
  });
}

bool may_be_spare(const Port& port, const Ports& chosen, std::size_t gpus) {
  if (!port.is_rdma() || (port.is_cabled && !port.is_active) || !is_short(port, chosen)) {
    return false;
  }
  Ports good = chosen;
  std::erase_if(good, [&](const Port* other) { return is_short(*other, chosen); });
  const bool is_second = std::ranges::count(good, port.card(), &Port::card) > 0;
  return is_second || good.size() >= std::max<std::size_t>(gpus, port.is_active ? 2 : 1);
}

}  // namespace gpumuster::network
