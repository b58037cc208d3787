#include "src/cluster/communicator.hpp"

#include <algorithm>
#include <list>
#include <thread>
#include <type_traits>
#include <utility>

#include "src/base/clock.hpp"
#include "src/cluster/mpi_error.hpp"
#include "src/cluster/time_limit.hpp"

namespace gpumuster {
namespace {

constexpr int data_tag = 0;
constexpr int posted_tag = 1;

template <class T>
MPI_Datatype type_of() {
  if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == sizeof(float) ? MPI_FLOAT : MPI_DOUBLE;
  } else {
    return sizeof(T) == sizeof(int) ? MPI_INT : MPI_INT64_T;
  }
}

int checked_count(std::integral auto count) {
  if (!std::in_range<int>(count)) {
    throw FatalError{"a message has over 2^31 items, which is more than MPI-3 can count"};
  }
  return static_cast<int>(count);
}

template <class Call>
void wait_in(std::atomic<int>& count, const char* name, Call call) {
  const WaitingForOthers waiting(count);
  check_mpi(call(), name);
}

bool is_done(MPI_Request& request) {
  int done = 0;
  check_mpi(MPI_Test(&request, &done, MPI_STATUS_IGNORE), "MPI_Test");
  return done != 0;
}

/// A posted message on its way out or in.
struct Transfer {
  Message message;
  MPI_Request request = MPI_REQUEST_NULL;
};

}  // namespace

struct Communicator::Handle {
  Handle() = default;
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  Handle(Handle&&) = delete;
  Handle& operator=(Handle&&) = delete;
  ~Handle() {
    if (!transfers->sent.empty() || !transfers->coming.empty()) {
      // MPI may use their bytes until the process ends.
      [[maybe_unused]] const Transfers* kept = transfers.release();
    }
    if (group != MPI_COMM_NULL) {
      static_cast<void>(MPI_Comm_free(&group));
    }
  }

  MPI_Comm group = MPI_COMM_NULL;
  struct Transfers {
    std::list<Transfer> sent;
    std::list<Transfer> coming;
  };
  std::unique_ptr<Transfers> transfers = std::make_unique<Transfers>();
};

Communicator::Communicator(std::shared_ptr<Handle> handle, WaitCount waiting)
    : handle_(std::move(handle)), waiting_(std::move(waiting)) {
  check_mpi(MPI_Comm_rank(handle_->group, &rank_), "MPI_Comm_rank");
  check_mpi(MPI_Comm_size(handle_->group, &size_), "MPI_Comm_size");
}

Communicator Communicator::world(double deadline) {
  const TimeLimit limit(std::max(deadline, 10.0), Exit::cut_short,
                        "a rank stopped answering just after MPI had started; run the job again");
  auto handle = std::make_shared<Handle>();
  check_mpi(MPI_Comm_dup(MPI_COMM_WORLD, &handle->group), "MPI_Comm_dup");
  return {std::move(handle), std::make_shared<std::atomic<int>>(0)};
}

std::optional<Communicator> Communicator::split(int colour) const {
  auto part = std::make_shared<Handle>();
  wait_in(*waiting_, "MPI_Comm_split", [&] {
    return MPI_Comm_split(handle_->group, colour < 0 ? MPI_UNDEFINED : colour, rank_, &part->group);
  });
  if (colour < 0) {
    return std::nullopt;
  }
  return Communicator(std::move(part), waiting_);
}

void Communicator::barrier() const {
  wait_in(*waiting_, "MPI_Barrier", [&] { return MPI_Barrier(handle_->group); });
}

void Communicator::barrier_while(const std::function<void()>& meanwhile) const {
  const WaitingForOthers waiting(*waiting_);
  MPI_Request request = MPI_REQUEST_NULL;
  check_mpi(MPI_Ibarrier(handle_->group, &request), "MPI_Ibarrier");
  while (!is_done(request)) {
    meanwhile();
    std::this_thread::sleep_for(std::chrono::microseconds(500));
  }
}

bool Communicator::barrier_within(double seconds) const {
  MPI_Request request = MPI_REQUEST_NULL;
  check_mpi(MPI_Ibarrier(handle_->group, &request), "MPI_Ibarrier");
  for (const double start = now(); !is_done(request);) {
    if (now() - start > seconds) {
      return false;
    }
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  return true;
}

template <class T>
void Communicator::sum_in_place(std::span<T> values) const {
  wait_in(*waiting_, "MPI_Allreduce", [&] {
    return MPI_Allreduce(MPI_IN_PLACE, values.data(), checked_count(values.size()), type_of<T>(),
                         MPI_SUM, handle_->group);
  });
}

template <class T>
void Communicator::sum_into(const T* values, T* sums, int count) const {
  wait_in(*waiting_, "MPI_Allreduce", [&] {
    return MPI_Allreduce(values, sums, count, type_of<T>(), MPI_SUM, handle_->group);
  });
}

template <class T>
void Communicator::max_in_place(std::span<T> values) const {
  wait_in(*waiting_, "MPI_Allreduce", [&] {
    return MPI_Allreduce(MPI_IN_PLACE, values.data(), checked_count(values.size()), type_of<T>(),
                         MPI_MAX, handle_->group);
  });
}

template void Communicator::sum_in_place(std::span<int>) const;
template void Communicator::sum_in_place(std::span<std::int64_t>) const;
template void Communicator::sum_in_place(std::span<float>) const;
template void Communicator::sum_in_place(std::span<double>) const;
template void Communicator::sum_into(const float*, float*, int) const;
template void Communicator::sum_into(const double*, double*, int) const;
template void Communicator::max_in_place(std::span<int>) const;
template void Communicator::max_in_place(std::span<double>) const;

double Communicator::sum_before(double value) const {
  double before = 0;
  wait_in(*waiting_, "MPI_Exscan",
          [&] { return MPI_Exscan(&value, &before, 1, MPI_DOUBLE, MPI_SUM, handle_->group); });
  // MPI leaves the first rank's result undefined.
  return rank_ == 0 ? 0 : before;
}

Bytes Communicator::broadcast(Bytes bytes, int root) const {
  std::int64_t size = std::ssize(bytes);
  wait_in(*waiting_, "MPI_Bcast",
          [&] { return MPI_Bcast(&size, 1, MPI_INT64_T, root, handle_->group); });
  bytes.resize(size);
  wait_in(*waiting_, "MPI_Bcast", [&] {
    return MPI_Bcast(bytes.data(), checked_count(size), MPI_BYTE, root, handle_->group);
  });
  return bytes;
}

void Communicator::gather(const Bytes& bytes, int root,
                          const std::function<void(std::span<const char>)>& receive,
                          std::int64_t batch_bytes) const {
  const int own_size = checked_count(bytes.size());
  std::vector<int> sizes(size_);
  wait_in(*waiting_, "MPI_Allgather", [&] {
    return MPI_Allgather(&own_size, 1, MPI_INT, sizes.data(), 1, MPI_INT, handle_->group);
  });

  std::vector<int> counts(size_);
  std::vector<int> offsets(size_);
  Bytes batch;
  for (int first = 0, end = 0; first < size_; first = end) {
    std::int64_t total = 0;
    for (; end < size_ && (end == first || total + sizes[end] <= batch_bytes); ++end) {
      counts[end] = sizes[end];
      offsets[end] = checked_count(total);
      total += sizes[end];
    }
    invariant(end > first, "every batch of a gather brings at least one rank's part");
    batch.resize(rank_ == root ? total : 0);
    wait_in(*waiting_, "MPI_Gatherv", [&] {
      return MPI_Gatherv(bytes.data(), counts[rank_], MPI_BYTE, batch.data(), counts.data(),
                         offsets.data(), MPI_BYTE, root, handle_->group);
    });
    for (int sender = first; rank_ == root && sender < end; ++sender) {
      receive(std::span(batch).subspan(offsets[sender], counts[sender]));
    }
    std::fill(counts.begin() + first, counts.begin() + end, 0);
    std::fill(offsets.begin() + first, offsets.begin() + end, 0);
  }
}

Bytes Communicator::scatter(const std::vector<Bytes>& parts) const {
  invariant(rank_ != 0 || std::ssize(parts) == size_, "a scatter has a part for every rank");
  std::vector<int> counts;
  std::vector<int> offsets;
  Bytes joined;
  for (const Bytes& part : parts) {
    counts.push_back(checked_count(part.size()));
    offsets.push_back(checked_count(joined.size()));
    joined.insert(joined.end(), part.begin(), part.end());
  }
  int own_size = 0;
  wait_in(*waiting_, "MPI_Scatter", [&] {
    return MPI_Scatter(counts.data(), 1, MPI_INT, &own_size, 1, MPI_INT, 0, handle_->group);
  });
  Bytes own(own_size);
  wait_in(*waiting_, "MPI_Scatterv", [&] {
    return MPI_Scatterv(joined.data(), counts.data(), offsets.data(), MPI_BYTE, own.data(),
                        own_size, MPI_BYTE, 0, handle_->group);
  });
  return own;
}

void Communicator::send(std::span<const char> bytes, int to) const {
  wait_in(*waiting_, "MPI_Send", [&] {
    return MPI_Send(bytes.data(), checked_count(bytes.size()), MPI_BYTE, to, data_tag,
                    handle_->group);
  });
}

void Communicator::receive(std::span<char> bytes, int from) const {
  wait_in(*waiting_, "MPI_Recv", [&] {
    return MPI_Recv(bytes.data(), checked_count(bytes.size()), MPI_BYTE, from, data_tag,
                    handle_->group, MPI_STATUS_IGNORE);
  });
}

void Communicator::post(Bytes bytes, int to) {
  auto& [message, request] =
      handle_->transfers->sent.emplace_back(Transfer{{rank_, std::move(bytes)}});
  check_mpi(MPI_Isend(message.bytes.data(), checked_count(message.bytes.size()), MPI_BYTE, to,
                      posted_tag, handle_->group, &request),
            "MPI_Isend");
}

std::optional<Message> Communicator::poll() {
  auto& [sent, coming] = *handle_->transfers;
  int found = 0;
  MPI_Status status{};
  check_mpi(MPI_Iprobe(MPI_ANY_SOURCE, posted_tag, handle_->group, &found, &status), "MPI_Iprobe");
  while (found != 0) {
    int size = 0;
    check_mpi(MPI_Get_count(&status, MPI_BYTE, &size), "MPI_Get_count");
    auto& [message, request] = coming.emplace_back(Transfer{{status.MPI_SOURCE, Bytes(size)}});
    check_mpi(MPI_Irecv(message.bytes.data(), size, MPI_BYTE, message.source, posted_tag,
                        handle_->group, &request),
              "MPI_Irecv");
    check_mpi(MPI_Iprobe(MPI_ANY_SOURCE, posted_tag, handle_->group, &found, &status),
              "MPI_Iprobe");
  }
  const auto has_ended = [](Transfer& transfer) { return is_done(transfer.request); };
  const auto whole = std::ranges::find_if(coming, has_ended);
  if (whole == coming.end()) {
    sent.remove_if(has_ended);
    return std::nullopt;
  }
  Message message = std::move(whole->message);
  coming.erase(whole);
  return message;
}

}  // namespace gpumuster
