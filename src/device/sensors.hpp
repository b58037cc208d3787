#pragma once

#include <memory>
#include <string>

#include "src/device/nvml_abi.hpp"
#include "src/results/rows.hpp"

namespace gpumuster {

/// One GPU through NVML, which is loaded at run time. Whatever the library lacks or refuses,
/// or all of it where there is no library, is `missing`. It only reads.
class Sensors {
 public:
  Sensors(const std::string& library, const std::string& uuid);
  Sensors(const Sensors&) = delete;
  Sensors& operator=(const Sensors&) = delete;
  Sensors(Sensors&&) = delete;
  Sensors& operator=(Sensors&&) = delete;
  ~Sensors();

  [[nodiscard]] bool available() const { return gpu_ != nullptr; }

  /// Fills in what does not change in a run.
  void describe(RankRow& rank) const;

  /// ECC errors count from this object's making, and processes from `own_contexts` up.
  [[nodiscard]] EvidenceRow read(int own_contexts) const;

  /// Processes with a context on the GPU. Their ids are of no use inside a container.
  [[nodiscard]] double process_count() const;

  /// Since the driver was loaded.
  [[nodiscard]] double uncorrected_ecc_errors() const;

 private:
  template <class... Arguments>
  nvml::Result call(const char* name, Arguments... arguments) const;
  template <class Value = unsigned, class... Selectors>
  [[nodiscard]] double number(const char* name, Selectors... selectors) const;
  template <class... Subject>
  [[nodiscard]] std::string text(const char* name, Subject... subject) const;
  [[nodiscard]] double ecc_errors(int kind) const;

  struct Unloader {
    void operator()(void* library) const;
  };
  std::unique_ptr<void, Unloader> library_;
  bool started_ = false;
  /// They differ for a MIG slice, whose sensors are its card's.
  nvml::Handle gpu_ = nullptr;
  nvml::Handle card_ = nullptr;
  double corrected_before_ = missing;
  double uncorrected_before_ = missing;
};

}  // namespace gpumuster
