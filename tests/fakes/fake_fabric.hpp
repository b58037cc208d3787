// What lies between the fake GPUs: NVLink inside a node, and a rail for each GPU between nodes.
// A GPU's fault at "links" strikes inside its node, and one at "rail" between nodes:
//   wrong, hang, or a factor for slow; with -to-GPU only on the way to that GPU, as in
//   "GPU-n1-0/links/slow-to-GPU-n1-2=2"
//   at "links" also: error (NCCL does not start), broken (the GPU fails), stuck (it never ends a
//   collective), freeze (its process stops in one), hidden (it sees no other GPU), no-p2p, nvls and
//   copy-hang
//   at "rail" also: sockets and no-gpudirect
// A node's nvls-error or hidden-error at "nccl" gives that error the words of the real NCCL.
// With "pcie" at "nvml" it has no NVLink, and shares a PCIe switch with one other GPU. With
// "direct=N" it has N NVLinks to each other GPU, and no switch. Nodes with the same cluster and
// clique at "nvml" are joined by NVLink.
#pragma once

#include <cstddef>
#include <functional>
#include <string>

#include "tests/fakes/faults.hpp"

namespace gpumuster::fakes {

/// Only this many words of a block are really written, moved and checked.
constexpr std::size_t kept_words = 64;

/// What the fake NCCL is given as a stream.
struct FakeStream {
  std::string uuid;
  /// The device's clock.
  double* seconds = nullptr;
  /// Set while a collective is under way. True once that has ended.
  std::function<bool()> progress;
};

inline std::string node_of(const std::string& uuid) { return uuid.substr(0, uuid.rfind('-')); }
inline int index_of(const std::string& uuid) { return uuid.back() - '0'; }

struct Way {
  std::string from;
  std::string to;

  [[nodiscard]] bool is_in_node() const { return node_of(from) == node_of(to); }
  [[nodiscard]] const char* place() const { return is_in_node() ? "links" : "rail"; }
  [[nodiscard]] bool is_near() const { return index_of(from) / 2 == index_of(to) / 2; }
  [[nodiscard]] bool has_nvlink() const {
    return !has_fault(from, "nvml", "pcie") && !has_fault(to, "nvml", "pcie");
  }

  [[nodiscard]] bool is_in_rack() const {
    const auto domain = [](const std::string& gpu) {
      return std::pair(number(gpu, "nvml", "cluster", 0), number(gpu, "nvml", "clique", 0));
    };
    return domain(from).first != 0 && domain(from) == domain(to);
  }

  [[nodiscard]] bool has(const std::string& name) const {
    return has_fault(from, place(), name) || has_fault(to, place(), name) ||
           has_fault(from, place(), name + "-to-" + to) ||
           has_fault(to, place(), name + "-to-" + from);
  }

  [[nodiscard]] double bytes_per_second() const {
    double rate = has("sockets") ? 4e9 : 48e9;
    if (is_in_node() || is_in_rack()) {
      const double by_pcie = is_near() ? 26e9 : 22e9;
      const double by_nvlink = 370e9 * number(from, "nvml", "direct", 18) / 18 *
                               number(from, "nvml", "nvlink-mb-per-s", 26562) / 26562;
      const double direct = has_nvlink() ? by_nvlink : by_pcie;
      rate = has("no-p2p") ? 12e9 : direct;
    }
    return rate /
           std::max(number(from, place(), "slow", 1) * number(from, place(), "slow-to-" + to, 1),
                    number(to, place(), "slow", 1) * number(to, place(), "slow-to-" + from, 1));
  }
};

}  // namespace gpumuster::fakes
