#include "src/job/environment.hpp"

#include <fstream>

#include "build.hpp"
#include "src/base/errors.hpp"
#include "src/device/child_process.hpp"
#include "src/device/cuda_device.hpp"
#include "src/device/visibility.hpp"
#include "src/evidence/host/log_text.hpp"
#include "src/launch/launch.hpp"

namespace gpumuster {

Environment Environment::real() {
  Environment environment{.benchmarks = catalog(),
                          .probe = own_program().replace_filename("gpumuster-probe")};
  if constexpr (build::has_cuda) {
    environment.open_gpu = open_cuda_device;
    environment.open_links = open_cuda_links;
  }
  return environment;
}

void Environment::check_can_use_gpus() const {
  if (!open_gpu) {
    refuse(
        "this build has no CUDA, so it can use no GPU; rebuild with nvcc on the PATH, or run on "
        "the host with --device cpu");
  }
  check_job_has_gpus();
}

void Environment::use_kernel_log(const std::optional<std::filesystem::path>& path) {
  if (!path) {
    return;
  }
  evidence.kernel_log = *path;
  evidence.is_log_required = true;
  // Each node finds out later whether it has a file of its own.
  if (path->string().find("%n") != std::string::npos) {
    return;
  }
  std::error_code unknown;
  const bool is_copy = is_regular_file(*path, unknown);
  std::ifstream file;
  // A pipe or another device might never end.
  if (is_copy || *path == "/dev/kmsg" || *path == "/dev/null") {
    file.open(*path);
  }
  if (!file.is_open()) {
    refuse(
        "--kernel-log: {} is not a file that can be read; name one that holds dmesg's output on "
        "every node, with %n for the node's name",
        path->string());
  }
  std::string start(is_copy ? 1024 : 0, ' ');
  start.resize(file.read(start.data(), std::ssize(start)).gcount());
  if (!is_plain_text(start)) {
    refuse(
        "--kernel-log: {} is not plain text; unpack it, or save the output of dmesg or "
        "`journalctl -k` as UTF-8",
        path->string());
  }
}

EvidencePaths Environment::evidence_on(const std::string& node) const {
  EvidencePaths paths = evidence;
  paths.host_names = {node, Host::own().hostname};
  return paths;
}

}  // namespace gpumuster
