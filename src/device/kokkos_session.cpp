#include "src/device/kokkos_session.hpp"

#include <stdexcept>

#include "kernels/kokkos/space.hpp"

namespace gpumuster {
namespace {

/// Left to itself, Kokkos picks a GPU from the launcher's variables.
auto settings_for(int ordinal) {
#if KOKKOS_VERSION >= 30700
  return Kokkos::InitializationSettings().set_device_id(ordinal).set_disable_warnings(true);
#else
  Kokkos::InitArguments arguments;
  arguments.device_id = ordinal;
  arguments.disable_warnings = true;
  return arguments;
#endif
}

kokkos::Execution instance_on([[maybe_unused]] int ordinal,
                              [[maybe_unused]] cuda::StreamHandle stream) {
#ifdef KOKKOS_ENABLE_CUDA
  if (Kokkos::Cuda().cuda_device() != ordinal) {
    throw Unsupported("Kokkos took another GPU than the rank's; unset KOKKOS_VISIBLE_DEVICES");
  }
  return Kokkos::Cuda(stream);
#else
  return {};
#endif
}

class Session final : public KokkosSession {
 public:
  Session(int ordinal, cuda::StreamHandle stream)
      : guard_(settings_for(ordinal)), space_{instance_on(ordinal, stream)} {}

  [[nodiscard]] const kokkos::Space& space() const override { return space_; }

 private:
  Kokkos::ScopeGuard guard_;
  kokkos::Space space_;
};

}  // namespace

std::unique_ptr<KokkosSession> start_kokkos(int ordinal, cuda::StreamHandle stream) {
  return std::make_unique<Session>(ordinal, stream);
}

std::string kokkos_version() {
  return std::to_string(KOKKOS_VERSION / 10000) + "." + std::to_string(KOKKOS_VERSION / 100 % 100) +
         "." + std::to_string(KOKKOS_VERSION % 100);
}

}  // namespace gpumuster
