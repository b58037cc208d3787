#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "kernels/payload.hpp"
#include "src/base/wire.hpp"
#include "src/device/device.hpp"

namespace gpumuster {

/// Memory on a GPU. It is freed, or unmapped, with its last owner.
using Words = std::shared_ptr<Word>;

/// What lets another process of the node reach a GPU's memory.
struct SharedWords {
  /// The GPU, in a form that only `LinkDevice` reads.
  std::string gpu;
  Bytes handle;

  static void fields(auto&& visit) {
    visit("gpu", &SharedWords::gpu);
    visit("handle", &SharedWords::handle);
  }
};

enum class Mover : std::uint8_t { copy_engine, kernel };

/// What work between GPUs needs of the rank's own, on the stream of its `Device`.
class LinkDevice : public Interface {
 public:
  /// That stream, as NCCL takes it.
  virtual void* stream() = 0;

  virtual Words allocate(Index count) = 0;

  /// These two return with their work finished.
  virtual void fill(Word* words, Index count, const Payload& payload) = 0;
  virtual Index count_wrong(const Word* words, Index count, const Payload& payload) = 0;

  /// These two throw `Unsupported`, with the reason, where the machine or the job does not allow
  /// it.
  virtual SharedWords share(const Words& words) = 0;
  virtual Words map(const SharedWords& shared) = 0;

  /// For a process that has several GPUs open: the calls that follow are for this one.
  virtual void select() = 0;
  /// Lets it write to that memory of another of this process's GPUs, for as long as the result
  /// lives. Throws `Unsupported` where the two have no peer access.
  virtual Words reach(const Words& words, LinkDevice& owner) = 0;

  /// Of whole 16-byte packs.
  virtual void enqueue_copy(Word* to, const Word* from, Index count, Mover mover) = 0;

  /// Whether the stream has finished its work. It never blocks, and any thread may ask.
  virtual bool is_idle() = 0;
};

/// For the device that `open_cuda_device` gave.
std::unique_ptr<LinkDevice> open_cuda_links(Device& device);

}  // namespace gpumuster
