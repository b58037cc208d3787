#include "src/launch/numa.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "src/launch/topology.hpp"

namespace gpumuster {
namespace {

struct NumaNode {
  hwloc_obj_t memory;
  std::vector<hwloc_obj_t> cores;
};

std::vector<NumaNode> numa_nodes_in(const Topology& topology) {
  std::vector<NumaNode> nodes;
  const Cores taken = parse_cores("");
  for (hwloc_obj_t memory = nullptr;
       (memory = hwloc_get_next_obj_by_type(topology.get(), HWLOC_OBJ_NUMANODE, memory)) !=
       nullptr;) {
    // A GPU's memory, or an expander's, is listed after the DRAM of the same cores.
    if (hwloc_bitmap_intersects(taken.get(), memory->cpuset) != 0) {
      continue;
    }
    check_errno(hwloc_bitmap_or(taken.get(), taken.get(), memory->cpuset), "hwloc_bitmap_or");
    NumaNode node{memory, {}};
    const int depth = hwloc_get_type_or_below_depth(topology.get(), HWLOC_OBJ_CORE);
    for (hwloc_obj_t core = nullptr;
         (core = hwloc_get_next_obj_inside_cpuset_by_depth(topology.get(), memory->cpuset, depth,
                                                           core)) != nullptr;) {
      node.cores.push_back(core);
    }
    if (!node.cores.empty()) {
      nodes.push_back(std::move(node));
    }
  }
  return nodes;
}

class BoundTeam final : public NumaTeam {
 public:
  BoundTeam(int index, std::size_t words)
      : node_(numa_nodes_in(topology_).at(index)),
        count_(words),
        // Where binding memory is forbidden, a page goes to the node that first touches it.
        memory_(
            hwloc_alloc_membind(topology_.get(), words * sizeof(std::uint64_t),
                                node_.memory->nodeset, HWLOC_MEMBIND_BIND, HWLOC_MEMBIND_BYNODESET),
            [this](void* memory) {
              hwloc_free(topology_.get(), memory, count_ * sizeof(std::uint64_t));
            }) {
    if (!memory_) {
      throw Unsupported("the job may not take that much of the host's memory");
    }
    for (hwloc_obj_t core : node_.cores) {
      threads_.emplace_back([this](const std::stop_token& stop) { serve(stop); });
      if (hwloc_set_thread_cpubind(topology_.get(), threads_.back().native_handle(), core->cpuset,
                                   0) != 0) {
        throw Unsupported("threads cannot be bound to cores here");
      }
    }
  }

  [[nodiscard]] int number() const override { return static_cast<int>(node_.memory->os_index); }
  [[nodiscard]] int threads() const override { return static_cast<int>(threads_.size()); }
  [[nodiscard]] std::span<std::uint64_t> words() const override {
    return {static_cast<std::uint64_t*>(memory_.get()), count_};
  }

  void run(const std::function<void()>& work) override {
    std::unique_lock lock(mutex_);
    work_ = &work;
    ++runs_;
    unfinished_ = threads();
    has_work_.notify_all();
    has_finished_.wait(lock, [&] { return unfinished_ == 0; });
  }

 private:
  void serve(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    for (int served = 0; has_work_.wait(lock, stop, [&] { return runs_ > served; }); ++served) {
      lock.unlock();
      (*work_)();
      lock.lock();
      if (--unfinished_ == 0) {
        has_finished_.notify_one();
      }
    }
  }

  Topology topology_ = load_topology();
  NumaNode node_;
  std::size_t count_;
  std::unique_ptr<void, std::function<void(void*)>> memory_;
  std::mutex mutex_;
  std::condition_variable_any has_work_;
  std::condition_variable has_finished_;
  const std::function<void()>* work_ = nullptr;
  int runs_ = 0;
  int unfinished_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace

std::vector<int> cores_of_numa_nodes() {
  const Topology topology = load_topology();
  std::vector<int> counts;
  std::ranges::transform(numa_nodes_in(topology), std::back_inserter(counts),
                         [](const NumaNode& node) { return static_cast<int>(node.cores.size()); });
  return counts;
}

std::unique_ptr<NumaTeam> make_numa_team(int index, std::size_t words) {
  return std::make_unique<BoundTeam>(index, words);
}

}  // namespace gpumuster
