#include "src/transport/ucx_library.hpp"

#include <dlfcn.h>
#include <uct/api/uct.h>

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "kernels/operations.hpp"
#include "src/base/errors.hpp"

namespace gpumuster::network {
namespace {

void* load_ucx() {
  // The copy that MPI has loaded, if any: two in one process would hook each other.
  void* library = dlopen("libucp.so.0", RTLD_NOW | RTLD_GLOBAL | RTLD_NOLOAD);
  library = library != nullptr ? library : load_first_of({GPUMUSTER_UCX_LIBRARY});
  if (library == nullptr) {
    throw Unsupported(fmt::format("UCX cannot be loaded ({}); install it on this node", dlerror()));
  }
  return library;
}

using Visit = std::function<void(uct_component_h, const uct_md_resource_desc_t&)>;

void for_each_memory_domain(const Visit& visit) {
  uct_component_h* first = nullptr;
  unsigned count = 0;
  check_ucx(UCX(uct_query_components)(&first, &count), "uct_query_components");
  const std::unique_ptr<uct_component_h, void (*)(uct_component_h*)> owner(
      first, UCX(uct_release_component_list));
  for (uct_component_h component : std::span(first, count)) {
    uct_component_attr_t facts{.field_mask = UCT_COMPONENT_ATTR_FIELD_MD_RESOURCE_COUNT};
    check_ucx(UCX(uct_component_query)(component, &facts), "uct_component_query");
    std::vector<uct_md_resource_desc_t> domains(facts.md_resource_count);
    facts.field_mask = UCT_COMPONENT_ATTR_FIELD_MD_RESOURCES;
    facts.md_resources = domains.data();
    check_ucx(UCX(uct_component_query)(component, &facts), "uct_component_query");
    for (const uct_md_resource_desc_t& domain : domains) {
      visit(component, domain);
    }
  }
}

/// Empty if UCX has no such memory domain, or cannot open it.
std::optional<uct_md_attr_t> memory_domain(const std::string& name) {
  std::optional<uct_md_attr_t> facts;
  for_each_memory_domain([&](uct_component_h component, const uct_md_resource_desc_t& listed) {
    if (name != listed.md_name) {
      return;
    }
    uct_md_config_t* config = nullptr;
    check_ucx(UCX(uct_md_config_read)(component, nullptr, nullptr, &config), "uct_md_config_read");
    const std::unique_ptr<uct_md_config_t, void (*)(void*)> own_config(config,
                                                                       UCX(uct_config_release));
    uct_md_h domain = nullptr;
    if (UCX(uct_md_open)(component, name.c_str(), config, &domain) == UCS_OK) {
      const std::unique_ptr<uct_md, void (*)(uct_md_h)> own_domain(domain, UCX(uct_md_close));
      check_ucx(UCX(uct_md_query)(domain, &facts.emplace()), "uct_md_query");
    }
  });
  return facts;
}

bool has_dma_buf([[maybe_unused]] const std::optional<uct_md_attr_t>& domain) {
#if UCT_API >= UCT_VERSION(1, 14)
  return domain && (domain->cap.flags & UCT_MD_FLAG_REG_DMABUF) != 0;
#else
  return false;
#endif
}

constexpr const char* cuda_domain = "cuda_cpy";

}  // namespace

void* ucx_function(const char* name) {
  [[maybe_unused]] static void* const library = load_ucx();
  // As the linker would find it, so that a preloaded library takes effect.
  void* function = dlsym(RTLD_DEFAULT, name);
  if (function == nullptr) {
    throw Unsupported(fmt::format("this node's UCX lacks {}; install UCX 1.10 or later", name));
  }
  return function;
}

void check_ucx(ucs_status_t status, const char* call) {
  if (status != UCS_OK) {
    throw Unsupported(fmt::format("{}: {}", call, UCX(ucs_status_string)(status)));
  }
}

bool ucx_load_cuda() {
  Dl_info place{};
  if (dladdr(ucx_function("uct_query_components"), &place) != 0) {
    // A module enters itself in UCX's list as it is loaded. One that is absent changes nothing.
    const auto module = std::filesystem::path(place.dli_fname).replace_filename("ucx");
    static_cast<void>(dlopen((module / "libuct_cuda.so.0").c_str(), RTLD_LAZY));
  }
  return memory_domain(cuda_domain).has_value();
}

UcxAdapter ucx_adapter(const std::string& device) {
  const std::optional<uct_md_attr_t> domain = memory_domain(device);
  return {domain.has_value(),
          domain && (domain->cap.reg_mem_types & UCS_BIT(UCS_MEMORY_TYPE_CUDA)) != 0,
          has_dma_buf(domain)};
}

}  // namespace gpumuster::network
