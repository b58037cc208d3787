#pragma once

#include <string>
#include <utility>

#include "src/device/host_device.hpp"

namespace gpumuster::fakes {

/// A GPU whose clock reads what the work says that it took. It logs what is done to it.
class FakeDevice : public HostDevice {
 public:
  explicit FakeDevice(std::string name = "") : uuid(std::move(name)) {}

  [[nodiscard]] double cache_bytes() const override { return 0x1p20; }
  [[nodiscard]] double peak_bandwidth() const override { return 1.25e12; }
  [[nodiscard]] double free_bytes() const override { return free; }

  bool flush_cache(Traffic /*traffic*/) override {
    log += "flush ";
    return true;
  }

  void time(const std::function<void()>& enqueue, bool gated) override {
    log += gated ? "gate( " : "events( ";
    gave_way_ = gated && launches_block;
    enqueue();
    log += ") ";
  }

  std::optional<double> elapsed() override {
    return gave_way_ ? std::nullopt : std::optional(seconds);
  }

  std::string uuid;
  std::string log;
  double seconds = 1e-3;
  double free = 0x1p34;
  bool launches_block = false;
  int set_ups = 0;

 private:
  bool gave_way_ = false;
};

}  // namespace gpumuster::fakes
