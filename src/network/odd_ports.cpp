#include "src/network/odd_ports.hpp"

#include <ranges>

#include "src/network/port_roles.hpp"

namespace gpumuster::network {

BestRates best_rates_of(const std::vector<Ports>& ports) {
  BestRates best;
  for (const Port* port : std::views::join(ports)) {
    if (Port& of_board = best[port->model]; port->is_active) {
      of_board.rate = std::fmax(of_board.rate, port->rate);
      of_board.pcie_rate = std::fmax(of_board.pcie_rate, port->pcie_rate);
    }
  }
  return best;
}

std::vector<Observation> odd_ports_among(const std::vector<PlacedPort>& alike,
                                         const BestRates& best) {
  std::map<std::string, std::vector<double>> rates;
  std::map<std::string, std::vector<double>> pcie_rates;
  for (const auto& [component, port] : alike) {
    if (port->is_active) {
      rates[port->model].push_back(known(port->rate));
      pcie_rates[port->model].push_back(known(port->pcie_rate));
    }
  }
  std::map<std::string, Port> usual;
  for (const auto& [model, values] : rates) {
    usual[model] = {.rate = commonest(values), .pcie_rate = commonest(pcie_rates[model])};
  }
  constexpr double gigabits = 8e-9;
  std::vector<Observation> seen;
  for (const auto& [component, port] : alike) {
    const auto add = [&, own = port, &part = component](const char* cause, const char* if_usual,
                                                        double Port::* rate) {
      const bool is_odd = own->*rate < usual[own->model].*rate;
      const Port& reference = is_odd ? usual[own->model] : best.at(own->model);
      seen.push_back({part,
                      {.cause = is_odd ? cause : if_usual,
                       .value = gigabits * (own->*rate),
                       .reference = gigabits * (reference.*rate)}});
    };
    if (port->is_cabled && !port->is_active) {
      seen.push_back({component, {.cause = "port-inactive"}});
    } else if (!port->is_active) {
      seen.push_back(
          {component, {.cause = rates.empty() && alike.size() > 1 ? "rail-down" : "port-down"}});
    } else if (port->rate < best.at(port->model).rate) {
      add("port-trained-low", "ports-trained-low", &Port::rate);
    } else if (port->pcie_rate < best.at(port->model).pcie_rate && port->pcie_rate < port->rate) {
      add("narrow-adapter-link", "narrow-adapter-links", &Port::pcie_rate);
    }
  }
  return seen;
}

std::vector<Observation> miscabled_ports(const Fabric& fabric) {
  std::vector<std::vector<std::string>> subnets(fabric.rails.size());
  for (const End& end : fabric.ends) {
    subnets.at(end.rail).push_back(end.port.subnet);
  }
  // Empty for a rail on which no subnet has the majority.
  std::vector<std::string> usual;
  for (const std::vector<std::string>& of_rail : subnets) {
    const std::string subnet = commonest(of_rail);
    usual.push_back(2 * std::ranges::count(of_rail, subnet) > std::ssize(of_rail) ? subnet : "");
  }
  std::vector<Observation> seen;
  for (int index = 0; index < std::ssize(fabric.ends); ++index) {
    const End& end = fabric.ends[index];
    const std::string& own = usual.at(end.rail);
    const auto other = std::ranges::find(usual, end.port.subnet);
    if (!own.empty() && !end.port.subnet.empty() && end.port.subnet != own &&
        other != usual.end()) {
      seen.push_back(
          {fabric.component_of(index),
           {.cause = "miscabled-port", .detail = fabric.rails.at(other - usual.begin()).name}});
    }
  }
  return seen;
}

}  // namespace gpumuster::network
