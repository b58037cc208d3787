#include "src/device/prober.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <list>
#include <utility>

#include "build.hpp"
#include "src/base/clock.hpp"
#include "src/base/errors.hpp"
#include "src/base/fatal_error.hpp"
#include "src/device/child_process.hpp"
#include "src/device/diagnosis.hpp"
#include "src/device/visibility.hpp"

namespace gpumuster {
namespace {

bool is_address_space_limited() {
  rlimit limit{};
  check_errno(getrlimit(RLIMIT_AS, &limit), "getrlimit");
  return limit.rlim_cur != RLIM_INFINITY;
}

void throw_if_failed(const ProbeReport& report) {
  // CUDA reserves more addresses than the host and the GPUs have memory.
  if (report.cuda_error == cuda_error::out_of_memory && is_address_space_limited()) {
    throw FatalError{report.error +
                         " under a limit on virtual memory, and no hardware is blamed; lift "
                         "`ulimit -v`, or give Slurm --propagate=NONE",
                     Exit::usage};
  }
  if (report.cuda_error != 0) {
    throw Fault(
        {Status::failed, with_likely_cause(report.error, report.cuda_error), report.cuda_error});
  }
}

/// Empty unless the error is what a machine with no GPU or no usable driver gives.
std::string advice_without_gpus(const ProbeReport& report) {
  const int version = report.driver_cuda_version;
  switch (report.cuda_error) {
    case cuda_error::no_device:
      return "the driver shows none; run on a GPU node, with its nvidia kernel module loaded";
    case cuda_error::stub_library:
      return "libcuda is the toolkit's stub; take the stubs folder out of LD_LIBRARY_PATH";
    case cuda_error::insufficient_driver:
      return version == 0
                 ? "there is no NVIDIA driver; install it, or let this container use the host's"
                 : fmt::format(
                       "the NVIDIA driver is for CUDA {}.{}, and this build for CUDA {}; update "
                       "the driver, or build gpumuster with an older CUDA Toolkit",
                       version / 1000, version % 1000 / 10, build::cuda_version);
    default:
      return "";
  }
}

Survey survey_by(ChildProcess& child, double limit_seconds) {
  Survey survey;
  survey.outcome = attempt([&] {
    const auto report = unpack<ProbeReport>(child.finish(limit_seconds));
    survey.advice = advice_without_gpus(report);
    throw_if_failed(report);
    survey.gpus = report.gpus;
  });
  return survey;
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
    settings.push_back(only_visible(*only));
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
  ChildProcess child(program_, {"survey"});
  return survey_by(child, limit_seconds_);
}

Survey Prober::survey_slices(const std::vector<std::string>& entries) const {
  std::list<ChildProcess> children;
  for (const std::string& entry : entries) {
    children.emplace_back(program_, std::vector<std::string>{"survey"},
                          std::vector{"CUDA_VISIBLE_DEVICES=" + entry});
  }
  Survey all;
  Survey of_one;
  int ordinal = 0;
  for (ChildProcess& child : children) {
    of_one = survey_by(child, limit_seconds_);
    if (!of_one.gpus.empty()) {
      all.gpus.emplace_back(of_one.gpus.front()).ordinal = ordinal;
    } else if (!of_one.finds_nothing() && all.outcome.ok()) {
      all.outcome = of_one.outcome;
    }
    ++ordinal;
  }
  return all.gpus.empty() && all.outcome.ok() ? of_one : all;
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

}  // namespace gpumuster
