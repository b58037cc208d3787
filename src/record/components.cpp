#include "src/record/components.hpp"

#include <fmt/core.h>

namespace gpumuster {

ComponentRow node_of(const RankRow& rank) {
  return {.name = rank.node, .node = rank.node, .model = rank.cpu_model};
}

ComponentRow gpu_of(const RankRow& rank) {
  if (rank.gpu_uuid.empty()) {
    return node_of(rank);
  }
  return {.kind = ComponentKind::gpu,
          .name = rank.gpu_uuid,
          .node = rank.node,
          .model = rank.gpu_model,
          .serial = rank.serial,
          .firmware = rank.vbios,
          .pci_address = rank.pci_address};
}

ComponentRow component_in(const CaseRow& measured, const RankRow& rank) {
  return measured.where == Where::gpu ? gpu_of(rank) : node_of(rank);
}

std::string short_gpu_name(const RankRow& rank) {
  if (rank.gpu_index >= 0) {
    return fmt::format("GPU {:.0f}", rank.gpu_index);
  }
  return rank.pci_address.empty() ? "" : "GPU at " + rank.pci_address;
}

std::string gpu_name(const RankRow& rank) {
  return fmt::format("{}{} ({})", short_gpu_name(rank),
                     rank.gpu_index >= 0 ? " at " + rank.pci_address : "", rank.gpu_uuid);
}

int Components::find(const ComponentRow& component) const {
  const auto found = numbers_.find({component.kind, component.node, component.name});
  return found == numbers_.end() ? -1 : found->second;
}

std::vector<int> Components::enter_by_address(const ComponentRow& component) {
  const auto known = at_address_.find({component.node, component.pci_address});
  return find(component) < 0 && known != at_address_.end() ? known->second
                                                           : std::vector{enter(component)};
}

int Components::enter(const ComponentRow& component) {
  const std::tuple key(component.kind, component.node, component.name);
  auto found = numbers_.find(key);
  if (found == numbers_.end()) {
    const bool is_in_node = component.kind != ComponentKind::node && !component.node.empty();
    const int parent = is_in_node ? enter({.name = component.node, .node = component.node}) : -1;
    found = numbers_.emplace(key, static_cast<int>(rows_.size())).first;
    rows_.push_back(component);
    rows_.back().parent = parent;
    if (!component.pci_address.empty()) {
      at_address_[{component.node, component.pci_address}].push_back(found->second);
    }
  }
  for (const auto column :
       {&ComponentRow::model, &ComponentRow::serial, &ComponentRow::firmware,
        &ComponentRow::plugged_into, &ComponentRow::rail, &ComponentRow::used_for,
        &ComponentRow::path, &ComponentRow::transport, &ComponentRow::memory}) {
    if (!(component.*column).empty()) {
      rows_[found->second].*column = component.*column;
    }
  }
  return found->second;
}

}  // namespace gpumuster
