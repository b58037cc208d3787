#pragma once

#include <memory>

#include "src/device/device.hpp"
#include "src/device/kokkos_session.hpp"

namespace gpumuster {

/// The rank's own cores. Work on them has finished when its call returns.
class HostDevice : public Device {
 public:
  [[nodiscard]] double cache_bytes() const override;
  [[nodiscard]] double peak_bandwidth() const override;
  /// The node's free memory, or the job's share of it if that is smaller.
  [[nodiscard]] double free_bytes() const override;
  void synchronize() override {}
  bool flush_cache(Traffic /*traffic*/) override { return false; }
  void time(const std::function<void()>& enqueue, bool gated) override;
  std::optional<double> elapsed() override { return elapsed_; }
  cuda::StreamHandle stream() override;
  const kokkos::Space& kokkos() override;

 private:
  double elapsed_ = 0;
  std::unique_ptr<KokkosSession> kokkos_;
};

}  // namespace gpumuster
