#pragma once

#include <dlfcn.h>

#include <array>
#include <memory>
#include <string>
#include <tuple>
#include <type_traits>

#include "src/base/status.hpp"
#include "src/evidence/driver/nvml_abi.hpp"

namespace gpumuster {

/// One GPU through NVML, which is loaded at run time. Whatever the library lacks or refuses,
/// or all of it where there is no library, is `missing` or empty.
class NvmlLibrary {
 public:
  NvmlLibrary(const std::string& library, const std::string& uuid);
  NvmlLibrary(const NvmlLibrary&) = delete;
  NvmlLibrary& operator=(const NvmlLibrary&) = delete;
  NvmlLibrary(NvmlLibrary&&) = delete;
  NvmlLibrary& operator=(NvmlLibrary&&) = delete;
  ~NvmlLibrary();

  [[nodiscard]] bool available() const { return gpu_ != nullptr; }
  /// They differ for a MIG slice, whose sensors are its card's.
  [[nodiscard]] nvml::Handle gpu() const { return gpu_; }
  [[nodiscard]] nvml::Handle card() const { return card_; }

  template <class... Parameters>
  nvml::Result call(nvml::Function<Parameters...> function,
                    std::type_identity_t<Parameters>... arguments) const {
    const auto loaded = reinterpret_cast<nvml::Result (*)(Parameters...)>(
        library_ ? dlsym(library_.get(), function.name) : nullptr);
    return loaded != nullptr ? loaded(arguments...) : nvml::function_not_found;
  }

  /// What a function of the card gives in its last parameter.
  template <class... Parameters, class... Selectors>
  [[nodiscard]] double number(nvml::Function<Parameters...> function,
                              Selectors... selectors) const {
    using Last = std::tuple_element_t<sizeof...(Parameters) - 1, std::tuple<Parameters...>>;
    std::remove_pointer_t<Last> value = 0;
    return available() && call(function, card_, selectors..., &value) == nvml::success
               ? static_cast<double>(value)
               : missing;
  }

  template <class Function, class... Subject>
  [[nodiscard]] std::string text(Function function, Subject... subject) const {
    std::array<char, nvml::text_size + 1> buffer{};
    return available() &&
                   call(function, subject..., buffer.data(), nvml::text_size) == nvml::success
               ? buffer.data()
               : "";
  }

  /// One of `nvml::field`.
  [[nodiscard]] double field(unsigned id, unsigned scope = 0) const;

  /// Processes with a context on the GPU. Their ids are of no use inside a container.
  [[nodiscard]] double process_count() const;

  /// Its state is `fabric_absent` where that cannot be read.
  [[nodiscard]] nvml::FabricInfo fabric() const;

 private:
  struct Unloader {
    void operator()(void* library) const { dlclose(library); }
  };
  std::unique_ptr<void, Unloader> library_;
  bool started_;
  nvml::Handle gpu_ = nullptr;
  nvml::Handle card_ = nullptr;
};

}  // namespace gpumuster
