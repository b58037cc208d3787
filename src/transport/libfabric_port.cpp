#include "src/transport/libfabric_port.hpp"

#include <deque>

#include "src/device/diagnosis.hpp"
#include "src/transport/libfabric_domain.hpp"
#include "src/transport/libfabric_endpoint.hpp"
#include "src/transport/libfabric_library.hpp"
#include "src/transport/port_flow.hpp"

namespace gpumuster::network {
namespace {

/// Keeps a message on its way for each slot. As many empty ones end the stream: they use up the
/// receives that are waiting, which not every provider can cancel.
class LibfabricFlow final : public PortFlow {
 public:
  LibfabricFlow(LibfabricEndpoint& endpoint, fi_addr_t peer, const Port& port, const PortPath& path,
                const std::filesystem::path& root, int round)
      : PortFlow(port, path, root, endpoint.slots(), round), endpoint_(endpoint), peer_(peer) {}

  ~LibfabricFlow() override {
    for (; !sends() && !operations_.empty(); operations_.pop_front()) {
      endpoint_.cancel(*operations_.front());
    }
  }

  void begin(bool sends) override {
    start_stream(sends);
    posted_ = empty_posted_ = 0;
    empty_left_ = window();
  }

  void advance(bool enough) override {
    // Until all that has arrived is counted, so that the count fits the time.
    for (int pass = 0; pass < 4 * window(); ++pass) {
      while (sends() ? send_next(enough) : receive_next()) {
        ++posted_;
      }
      const bool has_moved = endpoint_.progress();
      while (!operations_.empty() && operations_.front()->is_done) {
        take_oldest();
      }
      if (!has_moved) {
        break;
      }
    }
  }

  [[nodiscard]] bool has_ended() const override { return empty_left_ == 0; }

 private:
  [[nodiscard]] int window() const { return endpoint_.slots().count(); }

  bool keep(std::shared_ptr<const Operation> operation) {
    return operation && operations_.emplace_back(std::move(operation));
  }

  bool send_next(bool enough) {
    if (std::ssize(operations_) == window() || empty_posted_ == window()) {
      return false;
    }
    const bool is_empty = enough || empty_posted_ > 0;
    const std::span<char> slot = endpoint_.slots().slot(true, posted_);
    const bool is_posted = keep(endpoint_.send(is_empty ? slot.first(0) : slot, peer_, tag()));
    empty_posted_ += is_posted && is_empty ? 1 : 0;
    return is_posted;
  }

  bool receive_next() {
    return posted_ < messages() + window() &&
           keep(endpoint_.receive(endpoint_.slots().slot(false, posted_), tag()));
  }

  void take_oldest() {
    const Operation oldest = *operations_.front();
    const bool is_empty =
        sends() ? messages() >= posted_ - empty_posted_ : oldest.received_bytes == 0;
    operations_.pop_front();
    if (oldest.error != 0) {
      throw NothingArrived("the path broke: " + libfabric_error(oldest.error));
    }
    if (is_empty) {
      --empty_left_;
    } else {
      count_message();
    }
  }

  LibfabricEndpoint& endpoint_;
  fi_addr_t peer_;
  std::deque<std::shared_ptr<const Operation>> operations_;
  std::int64_t posted_ = 0;
  int empty_posted_ = 0;
  int empty_left_ = 0;
};

class LibfabricPort final : public DrivenPort {
 public:
  LibfabricPort(Port port, bool by_rdma, Index message_bytes, Device* gpu,
                std::filesystem::path root)
      : port_(std::move(port)), root_(std::move(root)), path_{.by_rdma = by_rdma} {
    tune_provider_for(port_, by_rdma, message_bytes);
    if (gpu != nullptr && by_rdma) {
      try_gpu_memory(message_bytes, gpu);
    } else if (gpu != nullptr) {
      path_.why_host = "TCP cannot send from GPU memory";
    }
    if (!endpoint_) {
      endpoint_ = std::make_unique<LibfabricEndpoint>(find_domain(port_, by_rdma, false),
                                                      message_bytes, nullptr);
    }
  }

  [[nodiscard]] PortPath path() const override { return path_; }
  [[nodiscard]] Bytes address() const override { return endpoint_->address(); }

  std::unique_ptr<Flow> flow_to(const Bytes& address, int round) override {
    return std::make_unique<LibfabricFlow>(*endpoint_, endpoint_->peer_at(address), port_, path_,
                                           root_, round);
  }

 private:
  void try_gpu_memory(Index message_bytes, Device* gpu) {
    try {
      endpoint_ =
          std::make_unique<LibfabricEndpoint>(find_domain(port_, true, true), message_bytes, gpu);
      path_.from_gpu = true;
    } catch (const NoPeerToPeer& reason) {
      path_.lacks_gpudirect = true;
      path_.why_host = reason.what();
    } catch (const Unsupported& reason) {
      path_.why_host = reason.what();
    }
  }

  Port port_;
  std::filesystem::path root_;
  PortPath path_;
  std::unique_ptr<LibfabricEndpoint> endpoint_;
};

}  // namespace

bool can_load_libfabric() {
  return attempt([] { libfabric_function("fi_version"); }).ok();
}

std::unique_ptr<DrivenPort> open_with_libfabric(const Port& port, bool by_rdma, Index message_bytes,
                                                Device* gpu, const std::filesystem::path& root) {
  return std::make_unique<LibfabricPort>(port, by_rdma, message_bytes, gpu, root);
}

}  // namespace gpumuster::network
