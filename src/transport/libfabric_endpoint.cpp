#include "src/transport/libfabric_endpoint.hpp"

#include <fmt/core.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>
#include <sys/uio.h>

#include <array>

#include "src/timing/flow.hpp"
#include "src/transport/libfabric_library.hpp"

namespace gpumuster::network {
namespace {

constexpr int messages_under_way = 8;

struct EndpointAddress {
  std::string protocol;
  Bytes name;

  static void fields(auto&& visit) {
    visit("protocol", &EndpointAddress::protocol);
    visit("name", &EndpointAddress::name);
  }
};

/// Gives `owner` the object that `open` makes.
template <class Owning, class Make>
void open_into(Owning& owner, const char* call, Make open) {
  typename Owning::pointer object = nullptr;
  check_libfabric(open(&object), call);
  owner.reset(object);
}

void check_delivery(ssize_t result) {
  if (result < 0) {
    throw NothingArrived("the path broke: " + libfabric_error(result));
  }
}

}  // namespace

LibfabricEndpoint::LibfabricEndpoint(std::shared_ptr<fi_info> info, Index message_bytes,
                                     Device* gpu)
    : info_(std::move(info)) {
  open_into(fabric_, "fi_fabric",
            [&](auto out) { return LIBFABRIC(fi_fabric)(info_->fabric_attr, out, nullptr); });
  // Never read. Without one, EFA's provider aborts the process on an error of no operation.
  fi_eq_attr events{};
  open_into(events_, "fi_eq_open",
            [&](auto out) { return fi_eq_open(fabric_.get(), &events, out, nullptr); });
  open_into(domain_, "fi_domain",
            [&](auto out) { return fi_domain(fabric_.get(), info_.get(), out, nullptr); });
  fi_av_attr addresses{.type = FI_AV_TABLE};
  open_into(addresses_, "fi_av_open",
            [&](auto out) { return fi_av_open(domain_.get(), &addresses, out, nullptr); });
  fi_cq_attr completions{.format = FI_CQ_FORMAT_MSG};
  open_into(completions_, "fi_cq_open",
            [&](auto out) { return fi_cq_open(domain_.get(), &completions, out, nullptr); });
  open_into(endpoint_, "fi_endpoint",
            [&](auto out) { return fi_endpoint(domain_.get(), info_.get(), out, nullptr); });
  check_libfabric(fi_ep_bind(endpoint_.get(), &events_->fid, 0), "fi_ep_bind");
  check_libfabric(fi_ep_bind(endpoint_.get(), &addresses_->fid, 0), "fi_ep_bind");
  check_libfabric(fi_ep_bind(endpoint_.get(), &completions_->fid, FI_TRANSMIT | FI_RECV),
                  "fi_ep_bind");
  if (gpu != nullptr) {
    require_peer_to_peer();
  }
  check_libfabric(fi_enable(endpoint_.get()), "fi_enable");
  slots_ = std::make_unique<MessageSlots>(message_bytes, messages_under_way, gpu);
  register_slots(gpu != nullptr);
}

LibfabricEndpoint::~LibfabricEndpoint() {
  // Otherwise the endpoint goes first, since a receive that was given up may still hold the memory.
  if (binds_memory_to_endpoint()) {
    memory_.reset();
  }
}

void LibfabricEndpoint::require_peer_to_peer() {
  const int required = FI_HMEM_P2P_REQUIRED;
  const int result =
      fi_setopt(&endpoint_->fid, FI_OPT_ENDPOINT, FI_OPT_FI_HMEM_P2P, &required, sizeof(required));
  if (result == -FI_EOPNOTSUPP) {
    throw NoPeerToPeer();
  }
  // Slingshot's provider and that of verbs have no such option.
  check_libfabric(result == -FI_ENOPROTOOPT ? 0 : result, "fi_setopt");
}

bool LibfabricEndpoint::binds_memory_to_endpoint() const {
  return (info_->domain_attr->mr_mode & FI_MR_ENDPOINT) != 0;
}

/// Once, so that no message pays for it.
void LibfabricEndpoint::register_slots(bool are_on_gpu) {
  const iovec all{slots_->all().data(), slots_->all().size()};
  struct {
    fi_mr_attr known;
    /// A newer library may look at fields that these headers lack.
    std::array<std::uint64_t, 8> later;
  } wanted{};
  wanted.known.mr_iov = &all;
  wanted.known.iov_count = 1;
  wanted.known.access = FI_SEND | FI_RECV;
  wanted.known.iface = are_on_gpu ? FI_HMEM_CUDA : FI_HMEM_SYSTEM;
  wanted.known.device.cuda = slots_->gpu_ordinal();
  Open<fid_mr> memory;
  open_into(memory, "fi_mr_regattr (is `ulimit -l` too low?)",
            [&](auto out) { return fi_mr_regattr(domain_.get(), &wanted.known, 0, out); });
  if (binds_memory_to_endpoint()) {
    check_libfabric(fi_mr_bind(memory.get(), &endpoint_->fid, 0), "fi_mr_bind");
    check_libfabric(fi_mr_enable(memory.get()), "fi_mr_enable");
  }
  memory_ = std::move(memory);
}

std::string LibfabricEndpoint::protocol() const {
  return fmt::format("{}, protocol {}.{} with addresses of format {}",
                     info_->fabric_attr->prov_name, info_->ep_attr->protocol,
                     info_->ep_attr->protocol_version, info_->addr_format);
}

Bytes LibfabricEndpoint::address() const {
  EndpointAddress own{protocol(), Bytes(FI_NAME_MAX)};
  std::size_t size = own.name.size();
  check_libfabric(fi_getname(&endpoint_->fid, own.name.data(), &size), "fi_getname");
  return pack(own);
}

fi_addr_t LibfabricEndpoint::peer_at(const Bytes& address) {
  if (const auto known = peers_.find(address); known != peers_.end()) {
    return known->second;
  }
  const auto other = unpack<EndpointAddress>(address);
  // Nothing would arrive, and a healthy port would be blamed.
  if (other.protocol != protocol()) {
    throw Unsupported(
        fmt::format("libfabric speaks {} here, and {} at the other end; give all nodes one release",
                    protocol(), other.protocol));
  }
  fi_addr_t peer = FI_ADDR_NOTAVAIL;
  const int inserted = fi_av_insert(addresses_.get(), other.name.data(), 1, &peer, 0, nullptr);
  check_libfabric(inserted == 0 ? -FI_EADDRNOTAVAIL : inserted, "fi_av_insert");
  return peers_[address] = peer;
}

template <class Post>
std::shared_ptr<const Operation> LibfabricEndpoint::start(Post post) {
  auto operation = std::make_shared<Operation>();
  const ssize_t result = post(&operation->context);
  if (result == -FI_EAGAIN) {
    return nullptr;
  }
  check_delivery(result);
  under_way_[&operation->context] = operation;
  return operation;
}

std::shared_ptr<const Operation> LibfabricEndpoint::send(std::span<char> slot, fi_addr_t peer,
                                                         std::uint64_t tag) {
  return start([&](void* context) {
    return fi_tsend(endpoint_.get(), slot.data(), slot.size(), fi_mr_desc(memory_.get()), peer, tag,
                    context);
  });
}

std::shared_ptr<const Operation> LibfabricEndpoint::receive(std::span<char> slot,
                                                            std::uint64_t tag) {
  return start([&](void* context) {
    return fi_trecv(endpoint_.get(), slot.data(), slot.size(), fi_mr_desc(memory_.get()),
                    FI_ADDR_UNSPEC, tag, 0, context);
  });
}

bool LibfabricEndpoint::progress() {
  std::array<fi_cq_msg_entry, messages_under_way> entries{};
  const ssize_t count = fi_cq_read(completions_.get(), entries.data(), entries.size());
  if (count == -FI_EAGAIN) {
    return false;
  }
  if (count == -FI_EAVAIL) {
    struct {
      fi_cq_err_entry known;
      /// A newer library may fill in fields that these headers lack.
      std::array<std::uint64_t, 8> later;
    } failed{};
    check_delivery(fi_cq_readerr(completions_.get(), &failed.known, 0));
    complete(failed.known.op_context, failed.known.err, 0);
    return true;
  }
  check_delivery(count);
  for (const fi_cq_msg_entry& entry : std::span(entries).first(count)) {
    complete(entry.op_context, 0, entry.len);
  }
  return count > 0;
}

void LibfabricEndpoint::complete(void* context, int error, std::size_t received_bytes) {
  if (const auto ended = under_way_.extract(context)) {
    ended.mapped()->is_done = true;
    ended.mapped()->error = error;
    ended.mapped()->received_bytes = received_bytes;
  }
}

void LibfabricEndpoint::cancel(const Operation& operation) {
  if (const auto own = under_way_.find(&operation.context); own != under_way_.end()) {
    static_cast<void>(fi_cancel(&endpoint_->fid, &own->second->context));
  }
}

}  // namespace gpumuster::network
