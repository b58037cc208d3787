#include "src/device/prober.hpp"

#include <unistd.h>

#include <fstream>
#include <sstream>
#include <utility>

#include "src/base/clock.hpp"
#include "src/base/errors.hpp"
#include "src/base/variables.hpp"
#include "src/device/child_process.hpp"
#include "src/device/diagnosis.hpp"

namespace gpumuster {
namespace {

void throw_if_failed(const ProbeReport& report) {
  if (report.cuda_error != 0) {
    throw Fault(
        {Status::failed, with_likely_cause(report.error, report.cuda_error), report.cuda_error});
  }
}

}  // namespace

Prober::Prober(std::filesystem::path program, double limit_seconds)
    : program_(std::move(program)), limit_seconds_(limit_seconds) {
  if (access(program_.c_str(), X_OK) != 0) {
    refuse("{} is missing; keep it beside gpumuster, as the build and `cmake --install` do",
           program_.string());
  }
}

ProbeReport Prober::ask(const std::string& task, const Gpu* only) const {
  std::vector<std::string> settings;
  if (only != nullptr) {
    settings.push_back(only_visible(*only, variable("CUDA_VISIBLE_DEVICES")));
  }
  ChildProcess child(program_, {task}, settings);
  auto report = unpack<ProbeReport>(child.finish(limit_seconds_));
  const double ended = now();
  if (only != nullptr) {
    report.figures.insert(report.figures.end(),
                          {{"process_start", report.entered - child.started()},
                           {"exit", ended - report.left},
                           {"process", ended - child.started()}});
  }
  return report;
}

Survey Prober::survey() const {
  Survey survey;
  survey.outcome = attempt([&] {
    const ProbeReport report = ask("survey", nullptr);
    survey.finds_nothing = report.cuda_error == cuda_error::no_device ||
                           report.cuda_error == cuda_error::insufficient_driver ||
                           report.cuda_error == cuda_error::stub_library;
    throw_if_failed(report);
    survey.gpus = report.gpus;
  });
  return survey;
}

double Prober::try_gpu(const Gpu& gpu) const {
  const ProbeReport report = ask("try", &gpu);
  throw_if_failed(report);
  if (report.gpus.at(0).uuid != gpu.uuid) {
    throw Fault({Status::failed,
                 fmt::format("{} has taken this GPU's place; likely cause: a GPU fell off the bus",
                             report.gpus.at(0).uuid)});
  }
  return report.figures.at(0).value;
}

std::vector<Figure> Prober::time(const std::string& task, const Gpu* only) const {
  const ProbeReport report = ask(task, only);
  throw_if_failed(report);
  return report.figures;
}

std::string only_visible(const Gpu& gpu, const std::optional<std::string>& visible_devices) {
  // CUDA numbers the GPUs in the order of that list, whatever form its entries have.
  std::string entry = std::to_string(gpu.ordinal);
  if (visible_devices) {
    std::istringstream entries(*visible_devices);
    for (int ordinal = 0; ordinal <= gpu.ordinal; ++ordinal) {
      std::getline(entries, entry, ',');
    }
  }
  return "CUDA_VISIBLE_DEVICES=" + entry;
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
