#include "src/job/provenance.hpp"

#include <fmt/chrono.h>

#include <algorithm>
#include <string_view>

#include "build.hpp"
#include "kernels/cuda/kernels.hpp"
#include "src/base/variables.hpp"
#include "src/cluster/mpi_session.hpp"
#include "src/device/kokkos_session.hpp"
#include "src/hdf5/writer.hpp"
#include "src/transport/port_library.hpp"

namespace gpumuster {

Provenance library_versions() {
  Provenance versions{{"mpi_version", mpi_version()}, {"hdf5_version", hdf5::library_version()}};
  if constexpr (build::has_cuda) {
    versions.insert(versions.end(), {{"cuda_version", build::cuda_version},
                                     {"cuda_architectures", build::cuda_architectures},
                                     {"cub_version", cuda::cub_version()},
                                     {"cublas_version", cuda::cublas_version()}});
  }
  if constexpr (build::has_kokkos) {
    versions.insert(versions.end(), {{"kokkos_version", kokkos_version()},
                                     {"kokkos_backend", build::kokkos_backend}});
  }
  for (const network::PortLibrary& library : network::port_libraries()) {
    if (library.is_built()) {
      versions.emplace_back(library.impl + "_version", library.version);
    }
  }
  return versions;
}

Provenance provenance_of(const std::vector<std::string>& arguments) {
  Provenance provenance{
      {"version", build::version},
      {"commit", build::commit()},
      {"command_line", "gpumuster " + shell_quoted(arguments)},
      {"start_time", fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(std::time(nullptr)))},
      {"cluster", variable("SLURM_CLUSTER_NAME").value_or("")},
      {"job", variable("SLURM_JOB_ID").value_or("")}};
  std::ranges::copy(library_versions(), std::back_inserter(provenance));
  // By name, since the rest of the environment holds secrets.
  for (const char* name :
       {"CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "CUDA_LAUNCH_BLOCKING", "CUDA_MODULE_LOADING",
        "CUDA_MODULE_DATA_LOADING", "CUDA_CACHE_DISABLE", "CUDA_FORCE_PTX_JIT",
        "CUDA_DEVICE_MAX_CONNECTIONS", "CUDA_AUTO_BOOST", "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE",
        "CUDA_SCALE_LAUNCH_QUEUES", "NVIDIA_TF32_OVERRIDE", "NCCL_ALGO", "NCCL_PROTO",
        "NCCL_MAX_NCHANNELS", "NCCL_MAX_CTAS", "NCCL_IB_HCA", "OMP_NUM_THREADS"}) {
    if (const auto value = variable(name)) {
      provenance.emplace_back(name, *value);
    }
  }
  return provenance;
}

void enter_libraries(const Provenance& versions, std::vector<CaseRow>& cases) {
  for (CaseRow& row : cases) {
    const std::string library = row.impl.substr(0, row.impl.find('-'));
    const auto known =
        std::ranges::find(versions, library + "_version", &Provenance::value_type::first);
    // Our kernels have a revision, and the network sets the pace of its own test.
    if (known != versions.end() && library != "cuda" && library != "mpi" && library != "ucx" &&
        library != "libfabric") {
      row.library = known->second;
    }
  }
}

std::string shell_quoted(const std::vector<std::string>& words) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("-_./,=:+^").find(static_cast<char>(c)) != std::string_view::npos;
  };
  std::string line;
  for (const std::string& word : words) {
    line += line.empty() ? "" : " ";
    if (!word.empty() && std::ranges::all_of(word, is_plain)) {
      line += word;
      continue;
    }
    line += '\'';
    for (const char c : word) {
      line += c == '\'' ? std::string(R"('\'')") : std::string(1, c);
    }
    line += '\'';
  }
  return line;
}

}  // namespace gpumuster
