#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace gpumuster {

/// One figure of the audit.
struct Shown {
  std::string label;
  std::vector<double> samples;
  /// "s", "B", "count" or "value".
  std::string unit = "s";
  /// What passes in that time, where it has a rate.
  std::int64_t bytes = 0;
  std::int64_t pixels = 0;

  static void fields(auto&& visit) {
    visit("label", &Shown::label);
    visit("samples", &Shown::samples);
    visit("unit", &Shown::unit);
    visit("bytes", &Shown::bytes);
    visit("pixels", &Shown::pixels);
  }
};

/// What `gpumuster-mistakes` answers.
struct Demonstration {
  std::vector<Shown> figures;
  std::string error;

  static void fields(auto&& visit) {
    visit("figures", &Demonstration::figures);
    visit("error", &Demonstration::error);
  }
};

}  // namespace gpumuster
