#include "src/transport/libfabric_domain.hpp"

#include <fmt/core.h>
#include <rdma/fi_errno.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <string>

#include "kernels/operations.hpp"
#include "src/base/errors.hpp"
#include "src/transport/libfabric_library.hpp"

namespace gpumuster::network {
namespace {

struct Domain {
  std::string provider;
  /// Empty where the address says it all.
  std::string name;
  /// Whether the provider knows its ports by their IP addresses.
  bool needs_address = false;
  std::string cure;
};

Domain domain_of(const Port& port, bool by_rdma) {
  if (!by_rdma) {
    return {"tcp", "", true, "install a libfabric that has it"};
  }
  if (port.link_layer == efa_layer) {
    return {"efa", port.adapter() + "-rdm", false,
            "put the libfabric of AWS's EFA installer first in LD_LIBRARY_PATH, and let the job "
            "use /dev/infiniband"};
  }
  if (port.link_layer == slingshot_layer) {
    return {"cxi", port.adapter(), false,
            "put HPE's libfabric first in LD_LIBRARY_PATH, and see that the adapter's retry "
            "handler runs"};
  }
  return {"verbs", port.adapter(), true, "install rdma-core, and let the job use /dev/infiniband"};
}

std::string address_of(const Port& port) {
  const auto addresses = interface_addresses();
  const auto own = addresses.find(port.interface);
  if (own == addresses.end()) {
    throw Unsupported(fmt::format(
        "libfabric needs an IP address on {}; give its interface one, or use --impl ucx",
        port.name));
  }
  return own->second;
}

/// The library allocates it, since a newer one's is longer than these headers know.
std::shared_ptr<fi_info> hints_for(const std::string& provider, bool from_gpu) {
  fi_info* hints = LIBFABRIC(fi_dupinfo)(nullptr);
  if (hints == nullptr) {
    throw std::bad_alloc();
  }
  hints->caps = FI_TAGGED | (from_gpu ? FI_HMEM : 0);
  hints->mode = FI_CONTEXT | FI_CONTEXT2;
  hints->ep_attr->type = FI_EP_RDM;
  hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
  // A send ends only once the other end has it, so no buffer lets the sender run ahead.
  hints->tx_attr->op_flags = FI_DELIVERY_COMPLETE;
  hints->domain_attr->threading = FI_THREAD_DOMAIN;
  hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
  // All that a provider may ask for: EFA's needs FI_MR_HMEM, and Slingshot's FI_MR_ENDPOINT.
  hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY |
                                FI_MR_ENDPOINT | FI_MR_HMEM;
  hints->fabric_attr->prov_name = strdup(provider.c_str());
  return {hints, LIBFABRIC(fi_freeinfo)};
}

}  // namespace

void tune_provider_for(const Port& port, bool by_rdma, std::int64_t message_bytes) {
  const auto set = [](const char* name, std::int64_t value) {
    check_errno(setenv(name, std::to_string(value).c_str(), 0), "setenv");
  };
  if (!by_rdma) {
    // Before 1.18, a rendezvous waits behind the data of earlier messages, and leaves gaps.
    set("FI_OFI_RXM_EAGER_LIMIT", message_bytes);
  } else if (!port.needs_libfabric()) {
    // A port has one partner at a time. Some adapters refuse a queue for the usual thousand.
    set("FI_UNIVERSE_SIZE", 32);
  }
}

std::shared_ptr<fi_info> find_domain(const Port& port, bool by_rdma, bool from_gpu) {
  const Domain wanted = domain_of(port, by_rdma);
  const std::shared_ptr<fi_info> hints = hints_for(wanted.provider, from_gpu);
  const std::string address = wanted.needs_address ? address_of(port) : "";
  // Asked for an older interface, EFA's provider leaves RDMA off on P4 and P5 instances.
  const std::uint32_t version = std::min<std::uint32_t>(LIBFABRIC(fi_version)(), FI_VERSION(1, 18));
  fi_info* first = nullptr;
  const int result =
      LIBFABRIC(fi_getinfo)(version, address.empty() ? nullptr : address.c_str(), nullptr,
                            address.empty() ? 0 : FI_SOURCE | FI_NUMERICHOST, hints.get(), &first);
  check_libfabric(result == -FI_ENODATA ? 0 : result, "fi_getinfo");
  std::shared_ptr<fi_info> all(first, LIBFABRIC(fi_freeinfo));
  // Not every provider heeds a domain's name among the hints.
  for (fi_info* offer = first; offer != nullptr; offer = offer->next) {
    if (wanted.name.empty() || wanted.name == offer->domain_attr->name) {
      return {all, offer};
    }
  }
  throw Unsupported(from_gpu
                        ? fmt::format("{} cannot move GPU memory by its {} provider",
                                      libfabric_file(), wanted.provider)
                        : fmt::format("{} has no {} provider for {}; {}; FI_PROVIDER can also "
                                      "hide it",
                                      libfabric_file(), wanted.provider, port.name, wanted.cure));
}

}  // namespace gpumuster::network
