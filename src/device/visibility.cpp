#include "src/device/visibility.hpp"

#include <fstream>
#include <sstream>

#include "src/base/errors.hpp"

namespace gpumuster {

std::string visible_entry(const Gpu& gpu, const std::optional<std::string>& visible_devices) {
  // CUDA numbers the GPUs in the order of that list, whatever form its entries have.
  std::string entry = std::to_string(gpu.ordinal);
  if (visible_devices) {
    std::istringstream entries(*visible_devices);
    for (int ordinal = 0; ordinal <= gpu.ordinal; ++ordinal) {
      std::getline(entries, entry, ',');
    }
  }
  return entry;
}

std::string only_visible(const Gpu& gpu, const std::optional<std::string>& visible_devices) {
  return "CUDA_VISIBLE_DEVICES=" + visible_entry(gpu, visible_devices);
}

std::string process_using_cuda(const std::filesystem::path& processes) {
  namespace fs = std::filesystem;
  for (const fs::directory_entry& process : fs::directory_iterator(processes)) {
    // Processes end, and refuse to be read, at any moment.
    std::error_code unreadable;
    for (fs::directory_iterator file(process.path() / "fd", unreadable), end; file != end;
         file.increment(unreadable)) {
      if (fs::read_symlink(*file, unreadable) == "/dev/nvidia-uvm") {
        std::string name;
        std::getline(std::ifstream(process.path() / "comm"), name);
        return name;
      }
    }
  }
  return "";
}

void check_job_has_gpus() {
  if (const auto visible = variable("CUDA_VISIBLE_DEVICES");
      visible == "" || visible == "NoDevFiles" || visible == "-1") {
    refuse(
        "CUDA_VISIBLE_DEVICES is '{}', so this job asked for no GPU; ask with --gres=gpu:N or "
        "--gpus-per-node=N",
        *visible);
  }
}

}  // namespace gpumuster
