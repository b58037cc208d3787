#pragma once

#include <string>
#include <vector>

#include "src/record/gpu.hpp"

namespace gpumuster {

struct Figure {
  std::string name;
  double value = 0;

  static void fields(auto&& visit) {
    visit("name", &Figure::name);
    visit("value", &Figure::value);
  }
};

/// What `gpumuster-probe` answers.
struct ProbeReport {
  int cuda_error = 0;
  std::string error;
  /// After an error, the newest CUDA that the driver runs, as 12040 for 12.4. 0 with no driver.
  int driver_cuda_version = 0;
  std::vector<Gpu> gpus;
  std::vector<Figure> figures;
  /// On the clock of `now()`: when `main` began and ended.
  double entered = 0;
  double left = 0;

  static void fields(auto&& visit) {
    visit("cuda_error", &ProbeReport::cuda_error);
    visit("error", &ProbeReport::error);
    visit("driver_cuda_version", &ProbeReport::driver_cuda_version);
    visit("gpus", &ProbeReport::gpus);
    visit("figures", &ProbeReport::figures);
    visit("entered", &ProbeReport::entered);
    visit("left", &ProbeReport::left);
  }
};

}  // namespace gpumuster
