#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "kernels/cuda/kernels.hpp"
#include "kernels/kokkos/kernels.hpp"
#include "kernels/operations.hpp"

namespace gpumuster {

/// How work uses the device's memory. That decides how the cache is emptied before it.
enum class Traffic : std::uint8_t { none, reads, writes };

/// Where a case runs: the rank's GPU, or its cores. A call that fails throws.
class Device : public Interface {
 public:
  [[nodiscard]] virtual double cache_bytes() const = 0;
  /// Bytes a second, or `missing`.
  [[nodiscard]] virtual double peak_bandwidth() const = 0;

  [[nodiscard]] virtual double free_bytes() const = 0;

  /// For how long freeing that much may slow the next work down.
  [[nodiscard]] virtual double seconds_to_clear(double /*bytes*/) const { return 0; }

  virtual void synchronize() = 0;

  /// Leaves the cache as a long run of such work would, but with none of its data.
  /// False if the device has no way to.
  virtual bool flush_cache(Traffic traffic) = 0;

  /// Starts to time what `enqueue` starts, on the device's own clock. A gate holds the work back
  /// until all of it is enqueued, which keeps the host's part out of the interval.
  virtual void time(const std::function<void()>& enqueue, bool gated) = 0;
  /// Once that work has finished: its seconds, or nothing if the gate gave way early.
  virtual std::optional<double> elapsed() = 0;

  /// These throw `Unsupported` on a device that CUDA or Kokkos does not run on.
  virtual cuda::StreamHandle stream() = 0;
  virtual const kokkos::Space& kokkos() = 0;
};

}  // namespace gpumuster
