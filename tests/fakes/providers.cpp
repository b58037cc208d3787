// Preloaded, it gives libfabric the providers efa and cxi, with the domains in FAKE_DOMAINS, such
// as "rdmap0s0-rdm cxi1". What the Nth adapter sends goes by the real tcp provider over railN.
// They demand what fi_efa(7) and fi_cxi(7) say that the real ones do. With FAKE_NO_PEER_TO_PEER,
// they take GPU memory, but only through the host's.
#include <arpa/inet.h>
#include <dlfcn.h>
#include <ifaddrs.h>
#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <sstream>
#include <string>

namespace {

template <class Function>
Function* real(const char* name) {
  return reinterpret_cast<Function*>(dlsym(dlopen("libfabric.so.1", RTLD_NOW | RTLD_NOLOAD), name));
}

std::string address_on(const std::string& interface) {
  std::array<char, INET_ADDRSTRLEN> text{};
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) {
    std::abort();
  }
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_name == interface && entry->ifa_addr->sa_family == AF_INET) {
      inet_ntop(AF_INET, &reinterpret_cast<sockaddr_in*>(entry->ifa_addr)->sin_addr, text.data(),
                text.size());
    }
  }
  freeifaddrs(first);
  return text.data();
}

void set_name(char*& name, const std::string& text) {
  std::free(name);  // NOLINT(*-no-malloc): libfabric's names are malloc's.
  name = strdup(text.c_str());
}

std::string rail_of(const std::string& domain) {
  return "rail" + std::to_string(std::stoi(domain.substr(domain.find_first_of("0123456789"))));
}

/// The tcp provider's own calls, and the tables that take the place of its own.
struct Tables {
  fi_ops_fabric fabric;
  fi_ops_domain domain;
  fi_ops_ep endpoint;
  fi_ops_mr memory;
  fi_ops region;
  decltype(fi_ops_fabric::domain) open_domain;
  decltype(fi_ops_domain::endpoint) open_endpoint;
  decltype(fi_ops_mr::regattr) register_memory;
};

Tables& tables() {
  static Tables all{};
  return all;
}

/// As the tcp provider gave it.
fi_info* undisguised(const fi_info* info) {
  fi_info* own = real<decltype(fi_dupinfo)>("fi_dupinfo")(info);
  set_name(own->domain_attr->name, rail_of(own->domain_attr->name));
  own->domain_attr->mr_mode &= ~FI_MR_ENDPOINT;
  return own;
}

int open_endpoint(fid_domain* domain, fi_info* info, fid_ep** endpoint, void* context) {
  const int result = tables().open_endpoint(domain, undisguised(info), endpoint, context);
  if (result == 0) {
    tables().endpoint = *(*endpoint)->ops;
    tables().endpoint.setopt = [](fid_t, int, int option, const void*, std::size_t) {
      const bool lacks_it = std::getenv("FAKE_NO_PEER_TO_PEER") != nullptr;
      return option == FI_OPT_FI_HMEM_P2P && lacks_it ? -FI_EOPNOTSUPP : -FI_ENOPROTOOPT;
    };
    (*endpoint)->ops = &tables().endpoint;
  }
  return result;
}

/// A region's context tells whether it has been bound, which must come before it is enabled.
int register_memory(fid_t domain, const fi_mr_attr* wanted, std::uint64_t flags, fid_mr** region) {
  const int result = tables().register_memory(domain, wanted, flags, region);
  if (result == 0) {
    tables().region = *(*region)->fid.ops;
    tables().region.bind = [](fid_t own, fid_t endpoint, std::uint64_t) {
      own->context = endpoint;
      return endpoint->fclass == FI_CLASS_EP ? 0 : -FI_EINVAL;
    };
    tables().region.control = [](fid_t own, int command, void*) {
      return command == FI_ENABLE && own->context != nullptr ? 0 : -FI_EINVAL;
    };
    (*region)->fid.ops = &tables().region;
  }
  return result;
}

int open_domain(fid_fabric* fabric, fi_info* info, fid_domain** domain, void* context) {
  const int result = tables().open_domain(fabric, undisguised(info), domain, context);
  if (result == 0) {
    tables().domain = *(*domain)->ops;
    tables().open_endpoint = tables().domain.endpoint;
    tables().domain.endpoint = open_endpoint;
    (*domain)->ops = &tables().domain;
    tables().memory = *(*domain)->mr;
    tables().register_memory = tables().memory.regattr;
    tables().memory.regattr = register_memory;
    (*domain)->mr = &tables().memory;
  }
  return result;
}

}  // namespace

int fi_getinfo(std::uint32_t version, const char* node, const char* service, std::uint64_t flags,
               const fi_info* hints, fi_info** offers) {
  const auto get = real<decltype(fi_getinfo)>("fi_getinfo");
  const bool is_named =
      hints != nullptr && hints->fabric_attr != nullptr && hints->fabric_attr->prov_name != nullptr;
  const std::string provider = is_named ? hints->fabric_attr->prov_name : "";
  if (provider != "efa" && provider != "cxi") {
    return get(version, node, service, flags, hints, offers);
  }
  *offers = nullptr;
  const bool wants_gpu = (hints->caps & FI_HMEM) != 0;
  const int needed = provider == "cxi" ? FI_MR_ENDPOINT | FI_MR_ALLOCATED : FI_MR_HMEM * wants_gpu;
  const char* domains = std::getenv("FAKE_DOMAINS");
  if (domains == nullptr || hints->ep_attr->type != FI_EP_RDM ||
      (hints->domain_attr->mr_mode & needed) != needed) {
    return -FI_ENODATA;
  }
  fi_info* by_tcp = real<decltype(fi_dupinfo)>("fi_dupinfo")(hints);
  set_name(by_tcp->fabric_attr->prov_name, "tcp");
  if (std::getenv("FAKE_NO_PEER_TO_PEER") != nullptr) {
    by_tcp->caps &= ~FI_HMEM;
  }
  std::istringstream names(domains);
  for (std::string name; names >> name;) {
    fi_info* offer = nullptr;
    if (name.starts_with("cxi") == (provider == "cxi") &&
        get(version, address_on(rail_of(name)).c_str(), nullptr, FI_SOURCE, by_tcp, &offer) == 0) {
      set_name(offer->domain_attr->name, name);
      offer->domain_attr->mr_mode |= needed & FI_MR_ENDPOINT;
      real<decltype(fi_freeinfo)>("fi_freeinfo")(offer->next);
      offer->next = *offers;
      *offers = offer;
    }
  }
  real<decltype(fi_freeinfo)>("fi_freeinfo")(by_tcp);
  return *offers != nullptr ? 0 : -FI_ENODATA;
}

int fi_fabric(fi_fabric_attr* wanted, fid_fabric** fabric, void* context) {
  // A provider that is layered on another opens that one's fabric from inside this call.
  static int depth = 0;
  ++depth;
  const int result = real<decltype(fi_fabric)>("fi_fabric")(wanted, fabric, context);
  if (--depth == 0 && result == 0) {
    tables().fabric = *(*fabric)->ops;
    tables().open_domain = tables().fabric.domain;
    tables().fabric.domain = open_domain;
    (*fabric)->ops = &tables().fabric;
  }
  return result;
}
