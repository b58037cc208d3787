#pragma once

#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>

#include "kernels/operations.hpp"
#include "src/base/wire.hpp"
#include "src/transport/message_slots.hpp"

namespace gpumuster::network {

/// A send or a receive. The endpoint keeps it for as long as the provider may write to it.
struct Operation {
  /// The provider's own room. Its address names the operation in a completion.
  fi_context2 context{};
  bool is_done = false;
  int error = 0;
  std::size_t received_bytes = 0;
};

/// The provider would copy GPU memory through the host's.
class NoPeerToPeer : public Unsupported {
 public:
  NoPeerToPeer() : Unsupported("GPUDirect RDMA is off") {}
};

/// An endpoint for tagged messages in one domain, with its queues and its registered slots.
class LibfabricEndpoint {
 public:
  /// `gpu` is null for the host's memory. Throws `Unsupported`.
  LibfabricEndpoint(std::shared_ptr<fi_info> info, Index message_bytes, Device* gpu);
  ~LibfabricEndpoint();
  LibfabricEndpoint(const LibfabricEndpoint&) = delete;
  LibfabricEndpoint& operator=(const LibfabricEndpoint&) = delete;
  LibfabricEndpoint(LibfabricEndpoint&&) = delete;
  LibfabricEndpoint& operator=(LibfabricEndpoint&&) = delete;

  [[nodiscard]] MessageSlots& slots() { return *slots_; }
  [[nodiscard]] Bytes address() const;
  /// Throws `Unsupported` for an endpoint that speaks another protocol.
  fi_addr_t peer_at(const Bytes& address);

  /// These give null where the provider cannot take more yet, as while it connects. They and
  /// `progress` throw `NothingArrived`.
  std::shared_ptr<const Operation> send(std::span<char> slot, fi_addr_t peer, std::uint64_t tag);
  std::shared_ptr<const Operation> receive(std::span<char> slot, std::uint64_t tag);
  /// Lets the provider work. Whether an operation has ended.
  bool progress();
  /// Where the provider can. It may still end as usual.
  void cancel(const Operation& operation);

 private:
  struct Closer {
    void operator()(auto* object) const { static_cast<void>(fi_close(&object->fid)); }
  };
  template <class Object>
  using Open = std::unique_ptr<Object, Closer>;

  void require_peer_to_peer();
  void register_slots(bool are_on_gpu);
  [[nodiscard]] bool binds_memory_to_endpoint() const;
  [[nodiscard]] std::string protocol() const;
  template <class Post>
  std::shared_ptr<const Operation> start(Post post);
  void complete(void* context, int error, std::size_t received_bytes);

  // In the order in which they need each other.
  std::shared_ptr<fi_info> info_;
  std::unique_ptr<MessageSlots> slots_;
  std::map<const void*, std::shared_ptr<Operation>> under_way_;
  std::map<Bytes, fi_addr_t> peers_;
  Open<fid_fabric> fabric_;
  Open<fid_eq> events_;
  Open<fid_domain> domain_;
  Open<fid_av> addresses_;
  Open<fid_cq> completions_;
  Open<fid_mr> memory_;
  Open<fid_ep> endpoint_;
};

}  // namespace gpumuster::network
