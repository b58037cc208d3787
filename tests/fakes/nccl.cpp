// Stands in for libnccl, between the processes of one machine; fake_fabric.hpp has its faults. Each
// member lays what it sends in shared memory, and takes what it needs once all have done so.
#include <atomic>
#include <bit>
#include <csignal>
#include <cstring>
#include <fstream>
#include <map>
#include <ranges>
#include <set>

#include "src/nccl/nccl_abi.hpp"
#include "tests/fakes/fake_fabric.hpp"
#include "tests/fakes/shared_memory.hpp"

namespace gpumuster::fakes {
namespace {

using nccl::Result;
using Word = std::uint32_t;

constexpr int most_members = 32;
constexpr Result system_error = 2;
constexpr Result invalid_usage = 5;

struct Slot {
  std::atomic<int> calls;
  char uuid[64];
  /// For each receiver.
  Word blocks[most_members][kept_words];
};

struct Team {
  std::shared_ptr<Slot> slots;
  int size = 0;
  int own = 0;
  FakeStream* stream = nullptr;
  int calls = 0;
  bool is_connected = false;
  bool corrupts = false;
  bool hangs = false;
  double bytes_per_second = 1e15;

  // Of the call that is being made.
  double bytes_sent = 0;
  double bytes_received = 0;
  struct Receipt {
    Word* to;
    std::size_t count;
    int sender;
    bool adds;
  };
  std::vector<Receipt> receipts;

  [[nodiscard]] Slot& slot(int member) const { return slots.get()[member]; }
  void send(const Word* from, std::size_t count, int receiver);
  void receive(const Receipt& receipt);
  void launch();
  void connect();
  bool complete(const std::vector<Receipt>& due);
};

/// What NCCL keeps for the process.
struct Process {
  /// The team of the calls inside ncclGroupStart and ncclGroupEnd.
  Team* grouped = nullptr;
  std::vector<std::unique_ptr<SharedMemory>> roots;
  /// It must outlive its team, since a thread may ask the stream while that is aborted.
  std::vector<std::unique_ptr<Team>> teams;
  std::atomic<const Team*> aborted = nullptr;
};

Process& process() {
  static Process own;
  return own;
}

void Team::send(const Word* from, std::size_t count, int receiver) {
  std::copy_n(from, std::min(count, kept_words), slot(own).blocks[receiver]);
  bytes_sent += receiver == own ? 0 : static_cast<double>(count * sizeof(Word));
}

void Team::receive(const Receipt& receipt) {
  receipts.push_back(receipt);
  bytes_received += receipt.sender == own ? 0 : static_cast<double>(receipt.count * sizeof(Word));
}

/// A team is as slow and as sick as the worst way between two of its members.
void Team::connect() {
  std::ofstream log(variable("NCCL_DEBUG_FILE").value_or("/dev/null"), std::ios::app);
  std::set<int> rails;
  double between_nodes = 1e15;
  for (int from = 0; from < size; ++from) {
    rails.insert(index_of(slot(from).uuid));
    for (int to = 0; to < size; ++to) {
      const Way way{slot(from).uuid, slot(to).uuid};
      if (from == to || (!way.is_in_node() && index_of(way.from) != index_of(way.to))) {
        continue;
      }
      corrupts |= way.has("wrong");
      hangs |= way.has("hang") || way.has("stuck");
      double& rate = way.is_in_node() || way.is_in_rack() ? bytes_per_second : between_nodes;
      // Without a switch, a ring goes by the links to all the others.
      const int rings = way.is_in_node() && setting(way.from, "nvml", "direct") ? size - 1 : 1;
      rate = std::min(rate, rings * way.bytes_per_second() * (way.has("nvls") ? 1.3 : 1));
      const char* by_port = way.has("no-gpudirect") ? "NET/IB/0" : "NET/IB/0/GDRDMA";
      const char* network = way.is_in_rack() ? "P2P/MNNVL" : by_port;
      const char* in_node = way.has("no-p2p") ? "SHM/direct/direct" : "P2P/CUMEM";
      if (from == own) {
        log << "n:1:2 [0] NCCL INFO Channel 00/0 : " << from << "[0] -> " << to << "[1] via "
            << (way.is_in_node() ? in_node : (way.has("sockets") ? "NET/Socket/0" : network))
            << (way.has("nvls") ? "\nn:1:2 [0] NCCL INFO NVLS comm 0x1 headRank 0\n" : "\n");
      }
    }
  }
  // In a ring, all the GPUs that NVLink joins share the work of sending.
  std::map<std::string, int> joined;
  for (int member = 0; member < size; ++member) {
    const std::string gpu = slot(member).uuid;
    const auto cluster = setting(gpu, "nvml", "cluster");
    ++joined[cluster ? *cluster + "/" + setting(gpu, "nvml", "clique").value_or("") : node_of(gpu)];
  }
  const int senders =
      std::max(static_cast<int>(rails.size()), std::ranges::min(std::views::values(joined)));
  bytes_per_second = std::min(bytes_per_second, between_nodes * senders);
  is_connected = true;
}

bool Team::complete(const std::vector<Receipt>& due) {
  for (int member = 0; member < size; ++member) {
    if (slot(member).calls < calls) {
      return false;
    }
  }
  if (!is_connected) {
    connect();
  }
  for (const auto& [to, count, sender, adds] : hangs ? std::vector<Receipt>() : due) {
    for (std::size_t index = 0; index < std::min(count, kept_words); ++index) {
      const Word word = slot(sender).blocks[own][index];
      to[index] =
          adds ? std::bit_cast<Word>(std::bit_cast<float>(to[index]) + std::bit_cast<float>(word))
               : word;
    }
  }
  if (corrupts && !due.empty()) {
    due.back().to[0] ^= 1U;
  }
  return !hangs;
}

void Team::launch() {
  if (calls == 3 && has_fault(stream->uuid, "links", "freeze")) {
    static_cast<void>(std::raise(SIGSTOP));
  }
  stream->uuid.copy(slot(own).uuid, sizeof(Slot::uuid) - 1);
  slot(own).calls = ++calls;
  *stream->seconds += 5e-6 + std::max(bytes_sent, bytes_received) / bytes_per_second;
  bytes_sent = bytes_received = 0;
  stream->progress = [this, due = std::exchange(receipts, {}), has_ended = false,
                      is_stuck = has_fault(stream->uuid, "links", "stuck")]() mutable {
    has_ended = has_ended || process().aborted == this || complete(due);
    return has_ended && !is_stuck;
  };
}

Team& team_on(nccl::Handle handle, nccl::Stream stream) {
  Team& team = *reinterpret_cast<Team*>(handle);
  team.stream = static_cast<FakeStream*>(stream);
  return team;
}

Result collective(Team& team, const void* from, void* to, std::size_t count, bool sends_blocks,
                  bool adds) {
  for (int member = 0; member < team.size; ++member) {
    team.send(static_cast<const Word*>(from) + (sends_blocks ? member * count : 0), count, member);
    team.receive(
        {static_cast<Word*>(to) + (adds ? 0 : member * count), count, member, adds && member > 0});
  }
  if (adds && !sends_blocks) {
    // A ring moves less than all to all.
    team.bytes_sent = team.bytes_received *= 2.0 / team.size;
  }
  team.launch();
  return nccl::in_progress;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,misc-use-internal-linkage)
extern "C" {

Result ncclGetVersion(int* version) {
  *version = static_cast<int>(number(node(), "nccl", "version", 22809));
  return nccl::success;
}
const char* ncclGetErrorString(Result /*result*/) { return "unhandled system error"; }
const char* ncclGetLastError(nccl::Handle /*handle*/) {
  const std::string error = fault(node(), "nccl");
  if (error == "nvls-error") {
    return "Failed to bind NVLink SHARP (NVLS) Multicast memory of size 2097152 : CUDA error 1";
  }
  return error == "hidden-error" ? "Cuda failure 101 'invalid device ordinal'"
                                 : "the fake NCCL does not start";
}

Result ncclGetUniqueId(nccl::UniqueId* id) {
  process().roots.push_back(std::make_unique<SharedMemory>(most_members * sizeof(Slot)));
  process().roots.back()->name().copy(id->bytes, sizeof(id->bytes) - 1);
  return nccl::success;
}

Result ncclCommInitRankConfig(nccl::Handle* handle, int size, nccl::UniqueId id, int own,
                              const nccl::Config* config) {
  if (config->blocking != 0 || size > most_members) {
    return invalid_usage;
  }
  process().teams.push_back(std::make_unique<Team>(SharedMemory::map<Slot>(id.bytes), size, own));
  *handle = reinterpret_cast<nccl::Handle>(process().teams.back().get());
  return nccl::in_progress;
}

Result ncclCommGetAsyncError(nccl::Handle handle, Result* state) {
  const FakeStream* stream = reinterpret_cast<Team*>(handle)->stream;
  const bool fails = stream != nullptr && has_fault(stream->uuid, "links", "error");
  *state = fails ? system_error : nccl::success;
  return nccl::success;
}

Result ncclCommAbort(nccl::Handle handle) {
  const Team* team = reinterpret_cast<Team*>(handle);
  process().aborted = team;
  if (team->stream != nullptr && has_fault(team->stream->uuid, "links", "stuck")) {
    hang();
  }
  return nccl::success;
}

Result ncclAllReduce(const void* from, void* to, std::size_t count, nccl::Type /*type*/,
                     int /*operation*/, nccl::Handle handle, nccl::Stream stream) {
  return collective(team_on(handle, stream), from, to, count, false, true);
}

Result ncclReduceScatter(const void* from, void* to, std::size_t count, nccl::Type /*type*/,
                         int /*operation*/, nccl::Handle handle, nccl::Stream stream) {
  return collective(team_on(handle, stream), from, to, count, true, true);
}

Result ncclAllGather(const void* from, void* to, std::size_t count, nccl::Type /*type*/,
                     nccl::Handle handle, nccl::Stream stream) {
  return collective(team_on(handle, stream), from, to, count, false, false);
}

Result ncclGroupStart() { return nccl::success; }

Result ncclSend(const void* from, std::size_t count, nccl::Type /*type*/, int receiver,
                nccl::Handle handle, nccl::Stream stream) {
  process().grouped = &team_on(handle, stream);
  process().grouped->send(static_cast<const Word*>(from), count, receiver);
  return nccl::success;
}

Result ncclRecv(void* to, std::size_t count, nccl::Type /*type*/, int sender, nccl::Handle handle,
                nccl::Stream stream) {
  process().grouped = &team_on(handle, stream);
  process().grouped->receive({static_cast<Word*>(to), count, sender, false});
  return nccl::success;
}

Result ncclGroupEnd() {
  process().grouped->launch();
  return nccl::in_progress;
}
}
// NOLINTEND(readability-identifier-naming,misc-use-internal-linkage)

}  // namespace gpumuster::fakes
