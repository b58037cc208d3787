#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <vector>

#include "src/cluster/communicator.hpp"
#include "src/network/rounds.hpp"
#include "src/transport/port_library.hpp"

namespace gpumuster::network {

/// The ports that a rank drives, and how to reach everyone else's. It keeps a reference to the
/// fabric.
class PortDriver {
 public:
  /// Every rank calls it. Where UCX cannot open most of the RDMA ports, all of them send by TCP.
  PortDriver(const Fabric& fabric, PortLibrary library, const Communicator& world, Device* gpu,
             const std::filesystem::path& root);

  /// This rank's part of the round. The first also says what opening the ports has shown.
  Flows flows_of(const Round& round);

  /// A port as the others know it.
  struct Contact {
    int end = 0;
    Bytes address;
    bool by_rdma = false;
    bool from_gpu = false;
    /// If it has no address.
    std::string why_not;

    static void fields(auto&& visit) {
      visit("end", &Contact::end);
      visit("address", &Contact::address);
      visit("by_rdma", &Contact::by_rdma);
      visit("from_gpu", &Contact::from_gpu);
      visit("why_not", &Contact::why_not);
    }
  };

 private:
  Contact open(int end, bool by_rdma, Device* gpu, const std::filesystem::path& root);
  void observe(int end, const char* cause, const std::string& detail = "");
  [[nodiscard]] ComponentRow component_of(int end) const;

  const Fabric& fabric_;
  PortLibrary library_;
  Index message_bytes_;
  int rank_;
  int rounds_ = 0;
  std::map<int, std::unique_ptr<DrivenPort>> ports_;
  std::vector<Contact> contacts_;
  std::vector<Observation> observations_;
};

}  // namespace gpumuster::network
