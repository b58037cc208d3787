#include "src/transport/ucx_port.hpp"

#include <fmt/core.h>

#include <deque>
#include <map>
#include <set>
#include <tuple>

#include "src/device/diagnosis.hpp"
#include "src/transport/port_flow.hpp"
#include "src/transport/ucx_library.hpp"

namespace gpumuster::network {
namespace {

template <class Handle>
using Owner = std::unique_ptr<std::remove_pointer_t<Handle>, std::function<void(Handle)>>;

Owner<ucp_context_h> open_context(const std::string& device, const PortPath& path) {
  ucp_config_t* read = nullptr;
  check_ucx(UCX(ucp_config_read)(nullptr, nullptr, &read), "ucp_config_read");
  const Owner<ucp_config_t*> config(read, UCX(ucp_config_release));
  const auto set = [&](const char* name, const char* value) {
    check_ucx(UCX(ucp_config_modify)(read, name, value), name);
  };
  // Whatever the job's UCX variables say: no other port, and no shared memory.
  set("NET_DEVICES", device.c_str());
  set("TLS", !path.by_rdma ? "tcp" : (path.from_gpu ? "rc,cuda_copy" : "rc"));
  // Over TCP, a rendezvous waits behind the data of earlier messages, and leaves gaps.
  set("RNDV_THRESH", path.by_rdma ? "16k" : "inf");
  const ucp_params_t wanted{.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_TAG};
  ucp_context_h context = nullptr;
  // The oldest that will do, and not the headers' own, of which an older library would warn.
  check_ucx(UCX(ucp_init_version)(1, 10, &wanted, read, &context), "ucp_init");
  return {context, UCX(ucp_cleanup)};
}

PortPath choose_path(const Port& port, bool by_rdma, bool has_gpu,
                     const std::filesystem::path& root) {
  PortPath path{.by_rdma = by_rdma};
  if (!by_rdma) {
    path.why_host = has_gpu ? "TCP cannot send from GPU memory" : "";
    return path;
  }
  const std::string device = port.adapter();
  const bool has_cuda = has_gpu && ucx_load_cuda();
  const UcxAdapter adapter = ucx_adapter(device);
  if (!adapter.is_found) {
    throw Unsupported("UCX cannot open " + device);
  }
  const bool reaches_gpus =
      adapter.has_peer_memory || (adapter.takes_dma_buf && has_dma_buf_driver(root));
  path.from_gpu = has_cuda && reaches_gpus;
  path.lacks_gpudirect = has_cuda && !reaches_gpus;
  if (has_gpu && !path.from_gpu) {
    path.why_host = has_cuda ? "GPUDirect RDMA is off" : "this UCX was built without CUDA";
  }
  return path;
}

/// Earlier releases abort the process when an endpoint is closed while it is still connecting.
bool can_close_while_connecting() {
  unsigned major = 0;
  unsigned minor = 0;
  unsigned release = 0;
  UCX(ucp_get_version)(&major, &minor, &release);
  return std::tuple(major, minor, release) >= std::tuple(1U, 14U, 1U);
}

class UcxPort final : public DrivenPort {
 public:
  UcxPort(Port port, bool by_rdma, Index message_bytes, Device* gpu, std::filesystem::path root)
      : port_(std::move(port)),
        root_(std::move(root)),
        path_(choose_path(port_, by_rdma, gpu != nullptr, root_)),
        slots_(message_bytes, by_rdma ? 16 : 8, path_.from_gpu ? gpu : nullptr),
        context_(open_context(by_rdma ? port_.rdma_device : port_.interface, path_)) {
    // Registered once, so that no message pays for it.
    const ucp_mem_map_params_t memory{.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS |
                                                    UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                                                    UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE,
                                      .address = slots_.all().data(),
                                      .length = slots_.all().size(),
                                      .memory_type = memory_type()};
    ucp_mem_h mapping = nullptr;
    check_ucx(UCX(ucp_mem_map)(context_.get(), &memory, &mapping), "ucp_mem_map");
    mapping_ = {mapping, [this](ucp_mem_h own) {
                  static_cast<void>(UCX(ucp_mem_unmap)(context_.get(), own));
                }};

    const ucp_worker_params_t defaults{};
    ucp_worker_h worker = nullptr;
    check_ucx(UCX(ucp_worker_create)(context_.get(), &defaults, &worker), "ucp_worker_create");
    worker_ = {worker, UCX(ucp_worker_destroy)};
  }

  ~UcxPort() override {
    // Destroying the worker would close what was abandoned. It all ends with the process.
    if (has_abandoned_one_) {
      std::ignore = worker_.release();
      std::ignore = mapping_.release();
      std::ignore = context_.release();
    }
  }

  [[nodiscard]] PortPath path() const override { return path_; }

  [[nodiscard]] Bytes address() const override {
    ucp_address_t* address = nullptr;
    std::size_t size = 0;
    check_ucx(UCX(ucp_worker_get_address)(worker_.get(), &address, &size),
              "ucp_worker_get_address");
    const Owner<ucp_address_t*> owner(address, [this](ucp_address_t* own) {
      UCX(ucp_worker_release_address)(worker_.get(), own);
    });
    const char* first = reinterpret_cast<const char*>(address);
    return {first, first + size};
  }

  std::unique_ptr<Flow> flow_to(const Bytes& address, int round) override;

 private:
  friend class UcxFlow;

  [[nodiscard]] ucs_memory_type_t memory_type() const {
    return path_.from_gpu ? UCS_MEMORY_TYPE_CUDA : UCS_MEMORY_TYPE_HOST;
  }

  /// Endpoints last as long as the worker, so that no end sees the other close.
  ucp_ep_h endpoint_to(const Bytes& address) {
    ucp_ep_h& endpoint = endpoints_[address];
    if (endpoint == nullptr) {
      // A broken path then fails its requests, and not the process.
      const ucp_ep_params_t peer{.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                                               UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                                               UCP_EP_PARAM_FIELD_ERR_HANDLER,
                                 .address = reinterpret_cast<const ucp_address_t*>(address.data()),
                                 .err_mode = UCP_ERR_HANDLING_MODE_PEER,
                                 .err_handler = {[](void*, ucp_ep_h, ucs_status_t) {}, nullptr}};
      if (const ucs_status_t status = UCX(ucp_ep_create)(worker_.get(), &peer, &endpoint);
          status != UCS_OK) {
        endpoint = nullptr;
        throw NothingArrived(fmt::format("ucp_ep_create: {}", UCX(ucs_status_string)(status)));
      }
    }
    return endpoint;
  }

  /// Fails what is still on its way there.
  void drop_endpoint(const Bytes& address) {
    ucp_ep_h endpoint = std::exchange(endpoints_[address], nullptr);
    const bool was_connected = connected_.erase(address) > 0;
    if (endpoint != nullptr && !was_connected && path_.by_rdma && !can_close_while_connecting()) {
      has_abandoned_one_ = true;
    } else if (endpoint != nullptr) {
      const ucp_request_param_t at_once{.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                        .flags = UCP_EP_CLOSE_FLAG_FORCE};
      if (void* request = UCX(ucp_ep_close_nbx)(endpoint, &at_once); UCS_PTR_IS_PTR(request)) {
        UCX(ucp_request_free)(request);
      }
    }
  }

  Port port_;
  std::filesystem::path root_;
  PortPath path_;
  MessageSlots slots_;
  Owner<ucp_context_h> context_;
  Owner<ucp_mem_h> mapping_;
  Owner<ucp_worker_h> worker_;
  std::map<Bytes, ucp_ep_h> endpoints_;
  /// Those to which a message has got through.
  std::set<Bytes> connected_;
  bool has_abandoned_one_ = false;
};

/// Keeps a message on its way for each slot. A send ends only once the other end has taken it,
/// so no buffer between them lets the sender run ahead. An empty message ends the stream.
class UcxFlow final : public PortFlow {
 public:
  UcxFlow(UcxPort& port, Bytes address, int round)
      : PortFlow(port.port_, port.path_, port.root_, port.slots_, round),
        port_(port),
        address_(std::move(address)) {}

  ~UcxFlow() override {
    static_cast<void>(attempt([&] {
      if (!has_ended_) {
        port_.drop_endpoint(address_);
      }
      drop_requests();
    }));
  }

  void begin(bool sends) override {
    start_stream(sends);
    has_ended_ = is_ending_ = false;
    posted_ = 0;
    endpoint_ = port_.endpoint_to(address_);
  }

  void advance(bool enough) override {
    // Until all that has arrived is counted, so that the count fits the time.
    for (int pass = 0; pass < 4 * port_.slots_.count(); ++pass) {
      while (!has_ended_ && !is_ending_ && std::ssize(requests_) < port_.slots_.count()) {
        is_ending_ = sends() && enough;
        post();
      }
      const std::size_t waiting = requests_.size();
      bool has_moved = false;
      while (!take_oldest() && UCX(ucp_worker_progress)(port_.worker_.get()) != 0) {
        has_moved = true;
      }
      if (!has_moved && requests_.size() == waiting) {
        break;
      }
    }
  }

  [[nodiscard]] bool has_ended() const override { return has_ended_; }

 private:
  static void check_path(ucs_status_t status) {
    if (status != UCS_OK) {
      throw NothingArrived(fmt::format("the path broke: {}", UCX(ucs_status_string)(status)));
    }
  }

  void post() {
    const ucp_request_param_t how{
        .op_attr_mask = UCP_OP_ATTR_FIELD_MEMORY_TYPE | UCP_OP_ATTR_FLAG_NO_IMM_CMPL,
        .memory_type = port_.memory_type()};
    const std::span<char> slot = port_.slots_.slot(sends(), posted_++);
    void* request = sends() ? UCX(ucp_tag_send_sync_nbx)(endpoint_, slot.data(),
                                                         is_ending_ ? 0 : slot.size(), tag(), &how)
                            : UCX(ucp_tag_recv_nbx)(port_.worker_.get(), slot.data(), slot.size(),
                                                    tag(), ~ucp_tag_t{0}, &how);
    check_path(UCS_PTR_IS_ERR(request) ? UCS_PTR_STATUS(request) : UCS_OK);
    requests_.emplace_back(request, UCX(ucp_request_free));
  }

  /// False if it is still on its way.
  bool take_oldest() {
    if (requests_.empty()) {
      return false;
    }
    ucp_tag_recv_info_t arrived{};
    void* oldest = requests_.front().get();
    const ucs_status_t status = sends() ? UCX(ucp_request_check_status)(oldest)
                                        : UCX(ucp_tag_recv_request_test)(oldest, &arrived);
    if (status == UCS_INPROGRESS) {
      return false;
    }
    requests_.pop_front();
    check_path(status);
    if (sends() && messages() == 0) {
      port_.connected_.insert(address_);
    }
    has_ended_ = sends() ? is_ending_ && requests_.empty() : arrived.length == 0;
    if (has_ended_) {
      drop_requests();
    } else {
      count_message();
    }
    return true;
  }

  void drop_requests() {
    for (; !requests_.empty(); requests_.pop_front()) {
      if (!sends()) {
        UCX(ucp_request_cancel)(port_.worker_.get(), requests_.front().get());
      }
    }
  }

  UcxPort& port_;
  Bytes address_;
  ucp_ep_h endpoint_ = nullptr;
  std::deque<Owner<void*>> requests_;
  bool is_ending_ = false;
  bool has_ended_ = true;
  std::int64_t posted_ = 0;
};

std::unique_ptr<Flow> UcxPort::flow_to(const Bytes& address, int round) {
  return std::make_unique<UcxFlow>(*this, address, round);
}

}  // namespace

bool can_load_ucx() {
  return attempt([] { ucx_function("ucp_init_version"); }).ok();
}

std::unique_ptr<DrivenPort> open_with_ucx(const Port& port, bool by_rdma, Index message_bytes,
                                          Device* gpu, const std::filesystem::path& root) {
  return std::make_unique<UcxPort>(port, by_rdma, message_bytes, gpu, root);
}

}  // namespace gpumuster::network
