#include "src/cluster/mpi_transport.hpp"

#include <dlfcn.h>
#include <fmt/ranges.h>
#include <glob.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <span>

#include "src/base/errors.hpp"
#include "src/base/variables.hpp"

namespace gpumuster {
namespace {

/// Open MPI drops the parameters of a component that it does not use. MPI_T could list them, but
/// loads every component again to do so.
std::vector<std::string> components_in_use(const std::string& framework,
                                           std::vector<std::string> names,
                                           const std::string& parameter) {
  const auto find = reinterpret_cast<int (*)(const char*, int*)>(
      dlsym(RTLD_DEFAULT, "mca_base_var_find_by_name"));
  std::erase_if(names, [&](const std::string& name) {
    int index = 0;
    return find == nullptr ||
           find(fmt::format("{}_{}_{}", framework, name, parameter).c_str(), &index) != 0;
  });
  return names;
}

}  // namespace

void keep_mpi_off_gpus() {
  if (!variable("UCX_MODULES")) {
    check_errno(setenv("UCX_MODULES", "^cuda", 0), "setenv");
    // Some releases take it for a setting that they do not know.
    check_errno(setenv("UCX_WARN_UNUSED_ENV_VARS", "n", 0), "setenv");
    // A UCX that is linked in, as by Open MPI 5 or MPICH, has read the environment before main().
    if (const auto set = reinterpret_cast<std::int8_t (*)(const char*, const char*)>(
            dlsym(RTLD_DEFAULT, "ucs_global_opts_set_value"))) {
      // One that is too old for the option starts the driver, which the results then say.
      static_cast<void>(set("MODULES", "^cuda"));
      static_cast<void>(set("WARN_UNUSED_ENV_VARS", "n"));
    }
  }
  check_errno(setenv("OMPI_MCA_accelerator", "null", 0), "setenv");
}

void let_mpi_take_gpu_memory() {
  // Some builds of Open MPI 4 come with it turned off. One without CUDA would refuse to start.
  const auto* is_built_in =
      static_cast<const bool*>(dlsym(RTLD_DEFAULT, "opal_built_with_cuda_support"));
  if (is_built_in != nullptr && *is_built_in) {
    check_errno(setenv("OMPI_MCA_opal_cuda_support", "1", 0), "setenv");
  }
}

Transport Transport::in_use() {
  const std::vector<std::string> layers =
      components_in_use("pml", {"ucx", "cm", "ob1"}, "priority");
  Transport transport{.layer = layers.empty() ? "" : layers.front()};
  if (transport.layer == "cm") {
    transport.carriers = components_in_use("mtl", {"ofi", "portals4", "psm", "psm2"}, "priority");
  } else if (transport.layer == "ob1") {
    transport.carriers = components_in_use("btl",
                                           {"ofi", "openib", "portals4", "self", "sm", "smcuda",
                                            "tcp", "uct", "ugni", "usnic", "vader"},
                                           "exclusivity");
  }
  return transport;
}

std::string Transport::text() const {
  return carriers.empty() ? layer : fmt::format("{} ({})", layer, fmt::join(carriers, ", "));
}

bool Transport::has_only_tcp_between_nodes() const {
  std::vector<std::string> between_nodes = carriers;
  for (const char* within_a_node : {"self", "sm", "smcuda", "vader"}) {
    std::erase(between_nodes, within_a_node);
  }
  return between_nodes == std::vector<std::string>{"tcp"};
}

std::string active_rdma_adapter(const std::filesystem::path& pci_devices) {
  glob_t found{};
  const std::unique_ptr<glob_t, decltype(&globfree)> owner(&found, globfree);
  if (glob((pci_devices / "*/infiniband/*/ports/*/state").c_str(), 0, nullptr, &found) != 0) {
    return "";
  }
  for (const std::filesystem::path file : std::span(found.gl_pathv, found.gl_pathc)) {
    std::string state;
    std::getline(std::ifstream(file), state);
    if (state.ends_with("ACTIVE")) {
      return file.parent_path().parent_path().parent_path().filename();
    }
  }
  return "";
}

}  // namespace gpumuster
