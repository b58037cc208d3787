#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>

#include "src/cluster/communicator.hpp"
#include "src/nccl/nccl_library.hpp"

namespace gpumuster {

/// The stream that a rank's collectives run on.
struct NcclStream {
  nccl::Stream handle = nullptr;
  /// It never blocks, and any thread may ask.
  std::function<bool()> is_idle;
};

/// A rank's NCCL communicator, which is kept from case to case because making one takes seconds.
/// No call waits longer than `patience` for other ranks. What goes wrong throws a `TeamFault`, and
/// then `close` must follow before the stream or its memory is used again.
class NcclTeam {
 public:
  NcclTeam(NcclSettings settings, NcclStream stream, const Communicator& world, double patience);

  /// Throws `Unsupported` where there is no NCCL. It needs no other rank.
  void load();
  /// Empty before that.
  [[nodiscard]] std::string version() const { return library_ ? library_->version() : ""; }
  /// Empty unless `load` has failed.
  [[nodiscard]] const std::string& why_absent() const { return why_absent_; }
  /// Whether an error has said so, which speaks of the node's NVSwitches.
  [[nodiscard]] bool cannot_bind_nvls() const { return cannot_bind_nvls_; }

  /// Every member calls it, after `load`. It keeps a communicator that is open.
  void join(const Communicator& team);
  /// Ends whatever is under way. All members call it at about the same time.
  void close();

  // These return once the work is on the stream. Counts are in elements, for each rank's block.
  void all_reduce(const void* from, void* to, std::size_t count, nccl::Type type);
  void all_gather(const std::uint32_t* from, std::uint32_t* to, std::size_t count);
  void reduce_scatter(const std::uint32_t* from, std::uint32_t* to, std::size_t count);
  /// Makes the `send` and `receive` calls inside `transfers` progress together.
  void together(const std::function<void()>& transfers);
  void send(const std::uint32_t* from, std::size_t count, int member);
  void receive(std::uint32_t* to, std::size_t count, int member);

  /// Until the stream has finished its work.
  void wait();

  /// All that this rank's communicator has set up so far, with " + " between.
  std::string transports();

 private:
  template <class... Arguments>
  void call(const char* name, Arguments... arguments);
  template <class... Arguments>
  void start(const char* name, Arguments... arguments);
  void check(nccl::Result result, const char* call);
  /// False while a call still goes on in the background.
  bool is_ready(const char* call);
  void wait_until(const char* what, const std::function<bool()>& done);

  NcclSettings settings_;
  NcclStream stream_;
  const Communicator& world_;
  double patience_;
  std::optional<NcclLibrary> library_;
  std::string why_absent_;
  bool cannot_bind_nvls_ = false;
  /// Never closed by a destructor: without the other members that could hang.
  nccl::Handle handle_ = nullptr;
  std::set<std::string> transports_;
};

}  // namespace gpumuster
