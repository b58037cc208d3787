#pragma once

#include <cstddef>
#include <span>

namespace gpumuster {

/// Sampling ends when the median is known well, or at a limit.
struct StoppingRule {
  /// Taken even when the time is up.
  std::size_t fewest = 5;
  /// Before this many, a tight interval may be luck.
  std::size_t trusted = 20;
  std::size_t most = 100;
  /// The half-width of the median's confidence interval, as a share of the median.
  double tightness = 0.0025;
  double seconds = 0.5;
  double warm_up_seconds = 0.02;

  [[nodiscard]] bool satisfied(std::span<const double> samples, double elapsed) const;

  /// Samples for that long, however steady they are.
  static StoppingRule lasting(double seconds);
  static StoppingRule exactly(std::size_t count);
};

}  // namespace gpumuster
