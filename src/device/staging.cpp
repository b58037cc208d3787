#include "src/device/staging.hpp"

#include <algorithm>
#include <array>

#include "kernels/cuda/handles.hpp"
#include "src/device/diagnosis.hpp"

namespace gpumuster {
namespace {

class Pipeline final : public Staging {
 public:
  explicit Pipeline(std::size_t most_bytes)
      : piece_bytes_(std::clamp<std::size_t>(most_bytes, 1, 1 << 22)) {
    for (Slot& slot : slots_) {
      slot.memory = cuda::allocate_pinned<char>(piece_bytes_);
    }
  }

  void pass(const void* from, void* to, std::size_t bytes, const Step& change) override {
    Outcome outcome;
    const auto on_gpu = [&](const auto& work) {
      if (outcome.ok()) {
        outcome = attempt(work);
      }
    };
    const auto slot_at = [&](std::size_t offset) -> Slot& {
      return slots_.at(offset / piece_bytes_ % slots_.size());
    };
    const auto size_at = [&](std::size_t offset) { return std::min(piece_bytes_, bytes - offset); };
    const auto start_copy = [&](void* target, const void* source, std::size_t offset) {
      cuda::check(cudaMemcpyAsync(target, source, size_at(offset), cudaMemcpyDefault,
                                  slot_at(offset).stream.get()),
                  "cudaMemcpyAsync");
    };
    const auto fetch = [&](std::size_t offset) {
      if (offset < bytes) {
        start_copy(slot_at(offset).memory.get(), static_cast<const char*>(from) + offset, offset);
      }
    };

    on_gpu([&] { fetch(0); });
    for (std::size_t offset = 0; offset < bytes; offset += piece_bytes_) {
      Slot& slot = slot_at(offset);
      on_gpu([&] {
        fetch(offset + piece_bytes_);
        cuda::synchronize(slot.stream.get());
      });
      change(slot.memory.get(), size_at(offset));
      on_gpu([&] { start_copy(static_cast<char*>(to) + offset, slot.memory.get(), offset); });
    }
    for (const Slot& slot : slots_) {
      on_gpu([&] { cuda::synchronize(slot.stream.get()); });
    }
    if (!outcome.ok()) {
      throw Fault(outcome);
    }
  }

 private:
  /// A slot's own stream keeps its next download behind its last upload.
  struct Slot {
    cuda::PinnedMemory<char> memory;
    cuda::Stream stream = cuda::make_stream();
  };

  std::size_t piece_bytes_;
  std::array<Slot, 3> slots_;
};

}  // namespace

std::unique_ptr<Staging> make_staging(std::size_t most_bytes) {
  return std::make_unique<Pipeline>(most_bytes);
}

}  // namespace gpumuster
