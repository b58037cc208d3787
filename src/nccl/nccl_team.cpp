#include "src/nccl/nccl_team.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "kernels/operations.hpp"
#include "src/base/clock.hpp"
#include "src/base/sleep.hpp"
#include "src/nccl/team_fault.hpp"

namespace gpumuster {

NcclTeam::NcclTeam(NcclSettings settings, NcclStream stream, const Communicator& world,
                   double patience)
    : settings_(std::move(settings)),
      stream_(std::move(stream)),
      world_(world),
      patience_(patience) {}

void NcclTeam::load() {
  if (!library_) {
    try {
      library_.emplace(settings_);
    } catch (const Unsupported& reason) {
      why_absent_ = reason.what();
      throw;
    }
  }
}

template <class... Arguments>
void NcclTeam::call(const char* name, Arguments... arguments) {
  check(library_.value().call(name, arguments...), name);
}

template <class... Arguments>
void NcclTeam::start(const char* name, Arguments... arguments) {
  call(name, arguments...);
  wait_until(name, [&] { return is_ready(name); });
}

void NcclTeam::check(nccl::Result result, const char* call) {
  if (result == nccl::success || result == nccl::in_progress) {
    return;
  }
  std::string detail = library_->call<const char*>("ncclGetLastError", handle_);
  std::ranges::replace(detail, '\n', ' ');
  cannot_bind_nvls_ =
      cannot_bind_nvls_ || detail.find("Failed to bind NVLink SHARP") != std::string::npos;
  // NCCL goes straight to a GPU of its node even where a cgroup hides that from this rank.
  if (detail.find("invalid device ordinal") != std::string::npos) {
    detail += "; let every rank see all of its node's GPUs, as with --gpus-per-node";
  }
  throw TeamFault(Status::failed,
                  fmt::format("{}: NCCL error {} ({}){}{}", call, result,
                              library_->call<const char*>("ncclGetErrorString", result),
                              detail.empty() ? "" : ": ", detail));
}

bool NcclTeam::is_ready(const char* call) {
  nccl::Result state = nccl::success;
  this->call("ncclCommGetAsyncError", handle_, &state);
  check(state, call);
  return state == nccl::success;
}

void NcclTeam::wait_until(const char* what, const std::function<bool()>& done) {
  double waited = 0;
  for (double last = now(); !done();) {
    // Not around `done`, so that the deadline names a rank whose driver hangs in there.
    const WaitingForOthers waiting = world_.waiting_for_others();
    // Time in which the job was suspended does not count.
    const double time = now();
    waited += std::min(time - std::exchange(last, time), 0.5);
    if (waited > patience_) {
      throw TeamFault(Status::timeout,
                      fmt::format("{} did not end within {:g} s", what, patience_));
    }
    // NCCL's own threads may have only this rank's core.
    if (constexpr double short_wait = 0.2; waited < short_wait) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
}

void NcclTeam::join(const Communicator& team) {
  if (handle_ != nullptr) {
    return;
  }
  nccl::UniqueId id{};
  const nccl::Result made =
      team.rank() == 0 ? library_.value().call("ncclGetUniqueId", &id) : nccl::success;
  const Bytes shared =
      team.broadcast(made == nccl::success ? Bytes(id.bytes, std::end(id.bytes)) : Bytes());
  check(made, "ncclGetUniqueId");
  if (shared.empty()) {
    throw TeamFault(Status::failed, "the group's first rank could not start NCCL");
  }
  std::ranges::copy(shared, id.bytes);
  library_->log().read();
  transports_.clear();
  nccl::Config config;
  start("ncclCommInitRankConfig", &handle_, team.size(), id, team.rank(), &config);
}

void NcclTeam::close() {
  if (handle_ == nullptr) {
    return;
  }
  // Aborting makes a healthy GPU leave its kernels. From then on the rank only waits for others.
  const std::jthread excuse([this](const std::stop_token& stop) {
    try {
      while (!stream_.is_idle() && sleep_unless_stopped(stop, 1e-3)) {
      }
    } catch (const std::exception&) {
      return;
    }
    const WaitingForOthers waiting = world_.waiting_for_others();
    while (sleep_unless_stopped(stop, 3600)) {
    }
  });
  // It frees all that it can, whatever it returns.
  static_cast<void>(library_->call("ncclCommAbort", std::exchange(handle_, nullptr)));
  library_->log().read();
}

void NcclTeam::all_reduce(const void* from, void* to, std::size_t count, nccl::Type type) {
  start("ncclAllReduce", from, to, count, type, nccl::add, handle_, stream_.handle);
}

void NcclTeam::all_gather(const std::uint32_t* from, std::uint32_t* to, std::size_t count) {
  start("ncclAllGather", from, to, count, nccl::Type::float32, handle_, stream_.handle);
}

void NcclTeam::reduce_scatter(const std::uint32_t* from, std::uint32_t* to, std::size_t count) {
  start("ncclReduceScatter", from, to, count, nccl::Type::float32, nccl::add, handle_,
        stream_.handle);
}

void NcclTeam::together(const std::function<void()>& transfers) {
  call("ncclGroupStart");
  try {
    transfers();
  } catch (const TeamFault&) {
    // An open group would swallow the abort.
    static_cast<void>(library_->call("ncclGroupEnd"));
    throw;
  }
  start("ncclGroupEnd");
}

void NcclTeam::send(const std::uint32_t* from, std::size_t count, int member) {
  call("ncclSend", from, count, nccl::Type::float32, member, handle_, stream_.handle);
}

void NcclTeam::receive(std::uint32_t* to, std::size_t count, int member) {
  call("ncclRecv", to, count, nccl::Type::float32, member, handle_, stream_.handle);
}

void NcclTeam::wait() {
  constexpr const char* what = "the collective";
  wait_until(what, [&] { return is_ready(what) && stream_.is_idle(); });
}

std::string NcclTeam::transports() {
  transports_.merge(transports_in(library_.value().log().read()));
  return fmt::format("{}", fmt::join(transports_, " + "));
}

}  // namespace gpumuster
