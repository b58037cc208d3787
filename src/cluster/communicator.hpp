#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "src/base/wire.hpp"
#include "src/cluster/waiting.hpp"

namespace gpumuster {

struct Message {
  int source;
  Bytes bytes;
};

/// A group of ranks. All calls but `post` and `poll` block until the others make theirs.
class Communicator {
 public:
  /// Ends the process if a rank has not joined within the deadline.
  static Communicator world(double deadline = 600);

  /// The ranks with the same colour, in the same order. A negative colour joins none.
  [[nodiscard]] std::optional<Communicator> split(int colour) const;

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }

  /// Whether this rank is waiting for others, in this group or one split from it. Any thread may
  /// ask. It tells a rank that hangs from those that it holds up.
  [[nodiscard]] bool is_waiting() const { return *waiting_ > 0; }

  /// For a wait in another library. This class's own calls have one already.
  WaitingForOthers waiting_for_others() const { return WaitingForOthers(*waiting_); }

  void barrier() const;
  /// Calls `meanwhile` until all have come, for a library that needs this thread to move on.
  void barrier_while(const std::function<void()>& meanwhile) const;
  /// False if the others have not all come in time. No collective call may follow then.
  [[nodiscard]] bool barrier_within(double seconds) const;

  /// The sums and maxima are for int, std::int64_t, float and double.
  template <class T>
  void sum_in_place(std::span<T> values) const;
  template <class T>
  void sum_into(const T* values, T* sums, int count) const;
  template <class T>
  void max_in_place(std::span<T> values) const;
  template <class T>
  [[nodiscard]] T sum(T value) const {
    sum_in_place(std::span(&value, 1));
    return value;
  }
  template <class T>
  [[nodiscard]] T max(T value) const {
    max_in_place(std::span(&value, 1));
    return value;
  }

  /// The sum over the ranks before this one.
  [[nodiscard]] double sum_before(double value) const;

  [[nodiscard]] Bytes broadcast(Bytes bytes, int root = 0) const;

  /// Hands every rank's bytes to `receive` on the root, in rank order. They come in batches of
  /// about `batch_bytes`, so that no count overflows an int and the root's buffer stays small.
  void gather(const Bytes& bytes, int root,
              const std::function<void(std::span<const char>)>& receive,
              std::int64_t batch_bytes = 1 << 23) const;

  /// Gives each rank its own of rank 0's `parts`.
  [[nodiscard]] Bytes scatter(const std::vector<Bytes>& parts) const;

  void send(std::span<const char> bytes, int to) const;
  void receive(std::span<char> bytes, int from) const;

  /// Sends without waiting, even to a frozen rank.
  void post(Bytes bytes, int to);
  /// A posted message, if one has come whole. Its sender may freeze halfway.
  [[nodiscard]] std::optional<Message> poll();

 private:
  struct Handle;
  Communicator(std::shared_ptr<Handle> handle, WaitCount waiting);

  std::shared_ptr<Handle> handle_;
  WaitCount waiting_;
  int rank_ = 0;
  int size_ = 1;
};

}  // namespace gpumuster
