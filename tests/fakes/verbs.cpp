// Preloaded, it gives UCX the memory domains in FAKE_ADAPTERS, such as "mlx5_0 mlx5_1 cuda_cpy".
// What is sent by mlx5_N goes by TCP over the interface railN.
#include <dlfcn.h>
#include <ucp/api/ucp.h>
#include <uct/api/uct.h>

#include <cstdlib>
#include <cstring>
#include <sstream>
#include <string>

namespace {

template <class Function>
Function* real(const char* name) {
  return reinterpret_cast<Function*>(dlsym(dlopen("libucp.so.0", RTLD_NOW | RTLD_NOLOAD), name));
}

bool is_in_ucx(const void* code) {
  Dl_info place{};
  return dladdr(code, &place) != 0 && std::strstr(place.dli_fname, "/libuc") != nullptr;
}

}  // namespace

ucs_status_t ucp_config_modify(ucp_config_t* config, const char* name, const char* value) {
  std::string meant = value;
  if (meant.starts_with("mlx5_")) {
    meant = "rail" + std::to_string(std::stoi(meant.substr(5)));
  } else if (meant == "rc") {
    meant = "tcp";
  }
  return real<decltype(ucp_config_modify)>("ucp_config_modify")(config, name, meant.c_str());
}

ucs_status_t ucp_mem_map(ucp_context_h context, const ucp_mem_map_params_t* memory,
                         ucp_mem_h* mapping) {
  static int calls = 0;
  // As under a low ulimit -l. It is tried with a GPU and without, and then by TCP.
  if (std::getenv("FAKE_LOW_MEMLOCK") != nullptr && ++calls <= 2) {
    return UCS_ERR_IO_ERROR;
  }
  return real<decltype(ucp_mem_map)>("ucp_mem_map")(context, memory, mapping);
}

ucs_status_t uct_component_query(uct_component_h component, uct_component_attr_t* facts) {
  const auto query = real<decltype(uct_component_query)>("uct_component_query");
  uct_component_attr_t named{.field_mask = UCT_COMPONENT_ATTR_FIELD_NAME};
  const char* adapters = std::getenv("FAKE_ADAPTERS");
  if (is_in_ucx(__builtin_return_address(0)) || query(component, &named) != UCS_OK ||
      std::strcmp(named.name, "tcp") != 0 || adapters == nullptr) {
    return query(component, facts);
  }
  std::istringstream names(adapters);
  facts->md_resource_count = 0;
  for (std::string name; names >> name; ++facts->md_resource_count) {
    if ((facts->field_mask & UCT_COMPONENT_ATTR_FIELD_MD_RESOURCES) != 0) {
      name.copy(facts->md_resources[facts->md_resource_count].md_name, UCT_MD_NAME_MAX - 1);
    }
  }
  return UCS_OK;
}
