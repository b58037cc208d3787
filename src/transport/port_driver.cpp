#include "src/transport/port_driver.hpp"

#include <algorithm>
#include <array>

#include "src/cluster/agreement.hpp"
#include "src/device/diagnosis.hpp"

namespace gpumuster::network {

PortDriver::PortDriver(const Fabric& fabric, PortLibrary library, const Communicator& world,
                       Device* gpu, const std::filesystem::path& root)
    : fabric_(fabric),
      library_(std::move(library)),
      message_bytes_(message_bytes_for(fabric.ends)),
      rank_(world.rank()) {
  std::vector<Contact> own;
  // The RDMA ports that the library has opened, and those that it has not.
  std::array counts{0, 0};
  for (int end = 0; end < std::ssize(fabric.ends); ++end) {
    if (const Port& port = fabric.ends[end].port; fabric.ends[end].rank == rank_) {
      own.push_back(open(end, port.is_rdma(), gpu, root));
      counts.at(own.back().address.empty() ? 1 : 0) += port.is_rdma() ? 1 : 0;
    }
  }
  world.sum_in_place<int>(counts);
  const bool is_ucx = library_.impl == "ucx";
  for (Contact& contact : own) {
    const Port& port = fabric.ends[contact.end].port;
    // A fabric that the library does not know is no fault, and neither is a node without it.
    if (library_.should_drive(port) && contact.address.empty() && library_.can_load()) {
      observe(contact.end, is_ucx ? "tcp-fallback" : "no-provider", contact.why_not);
    }
    if (is_ucx && counts[1] > counts[0] && port.is_rdma()) {
      ports_.erase(contact.end);
      contact = port.is_connectx && !port.interface.empty()
                    ? open(contact.end, false, gpu, root)
                    : Contact{.end = contact.end, .why_not = "UCX cannot drive this fabric"};
    }
  }

  std::vector<Contact> all;
  for (const std::vector<Contact>& of_rank : gather_values(world, own)) {
    all.insert(all.end(), of_rank.begin(), of_rank.end());
  }
  std::ranges::sort(all, {}, &Contact::end);
  contacts_ = from_first_rank(world, all);
}

PortDriver::Contact PortDriver::open(int end, bool by_rdma, Device* gpu,
                                     const std::filesystem::path& root) {
  Contact contact{.end = end};
  const Outcome outcome = attempt([&] {
    auto port = library_.open(fabric_.ends[end].port, by_rdma, message_bytes_, gpu, root);
    contact.address = port->address();
    contact.by_rdma = port->path().by_rdma;
    contact.from_gpu = port->path().from_gpu;
    if (port->path().lacks_gpudirect) {
      observe(end, "gpudirect-off");
    }
    ports_[end] = std::move(port);
  });
  if (!outcome.ok() && gpu != nullptr) {
    // A sick GPU must not leave its port untested.
    return open(end, by_rdma, nullptr, root);
  }
  contact.why_not = outcome.message;
  return contact;
}

void PortDriver::observe(int end, const char* cause, const std::string& detail) {
  const std::string& node = fabric_.nodes[fabric_.ends[end].node].name;
  observations_.push_back(
      {{.name = node, .node = node}, {.cause = cause, .source = library_.impl, .detail = detail}});
}

ComponentRow PortDriver::component_of(int end) const {
  ComponentRow row = fabric_.component_of(end);
  if (const Contact& contact = contacts_[end]; !contact.address.empty()) {
    row.path = PortPath{contact.by_rdma, contact.from_gpu}.text();
    row.transport = contact.by_rdma ? "rdma" : "tcp";
    row.memory = contact.from_gpu ? "gpu" : "host";
  }
  return row;
}

Flows PortDriver::flows_of(const Round& round) {
  ++rounds_;
  Flows flows{.observations = std::exchange(observations_, {})};
  for (const Pair& pair : round) {
    for (const auto& [own, peer] : {pair, Pair{pair.second, pair.first}}) {
      if (fabric_.ends[own].rank != rank_) {
        continue;
      }
      FlowEnd end{component_of(own), component_of(peer), fabric_.ends[peer].rank,
                  own == pair.first};
      if (contacts_[own].address.empty()) {
        end.why_not = contacts_[own].why_not;
      } else if (contacts_[peer].address.empty()) {
        end.why_not = "at the other end, " + contacts_[peer].why_not;
      } else {
        end.why_not = attempt([&] {
                        end.flow = ports_.at(own)->flow_to(contacts_[peer].address, rounds_);
                      }).message;
      }
      flows.ends.push_back(std::move(end));
    }
  }
  return flows;
}

}  // namespace gpumuster::network
