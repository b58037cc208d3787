#pragma once

#include <memory>
#include <string>

#include "kernels/cuda/kernels.hpp"
#include "kernels/kokkos/kernels.hpp"

namespace gpumuster {

/// Kokkos from its initialisation to its finalisation. A process has at most one, once.
class KokkosSession : public Interface {
 public:
  [[nodiscard]] virtual const kokkos::Space& space() const = 0;
};

/// On a GPU back end Kokkos works on that GPU and in that stream. A host back end ignores both.
std::unique_ptr<KokkosSession> start_kokkos(int ordinal, cuda::StreamHandle stream);

std::string kokkos_version();

}  // namespace gpumuster
