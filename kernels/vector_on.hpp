// `Vector`, written once for every programming model that can run a loop in parallel.
#pragma once

#include <cmath>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>

#include "kernels/operations.hpp"

namespace gpumuster {
namespace elementwise {

template <class T>
GPUMUSTER_PORTABLE std::uint64_t bits_of(T value) {
  return bit_cast<std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>(value);
}

template <class T>
struct Fill {
  T* data;
  Slice slice;
  GPUMUSTER_PORTABLE void operator()(Index i) const {
    data[i] = slice.input.at<T>(slice.first + i);
  }
};

template <class T>
struct Add {
  T* data;
  double amount;
  GPUMUSTER_PORTABLE void operator()(Index i) const { data[i] = static_cast<T>(data[i] + amount); }
};

template <class T>
struct Changed {
  const T* data;
  Slice slice;
  GPUMUSTER_PORTABLE std::uint64_t operator()(Index i) const {
    return bits_of(data[i]) != bits_of(slice.input.at<T>(slice.first + i)) ? 1 : 0;
  }
};

template <class T>
struct Unlike {
  const T* data;
  Slice slice;
  double scale;
  double shift;
  GPUMUSTER_PORTABLE std::uint64_t operator()(Index i) const {
    return data[i] == scale * slice.input.at<T>(slice.first + i) + shift ? 0 : 1;
  }
};

template <class T>
struct WrongStep {
  const T* data;
  Slice slice;
  double start;
  double tolerance;
  GPUMUSTER_PORTABLE std::uint64_t operator()(Index i) const {
    const double before = i == 0 ? start : data[i - 1];
    // This way round, a NaN is wrong too.
    return fabs(data[i] - before - slice.input.at<T>(slice.first + i)) <= tolerance ? 0 : 1;
  }
};

template <class T>
struct Hash {
  const T* data;
  GPUMUSTER_PORTABLE std::uint64_t operator()(Index i) const {
    return scramble(bits_of(data[i]) ^ scramble(static_cast<std::uint64_t>(i)));
  }
};

}  // namespace elementwise

/// `Executor` gives memory (`allocate`, `upload`, `download`) and blocking loops (`for_each`,
/// `sum`).
template <class T, class Executor>
class VectorOn final : public Vector<T> {
 public:
  VectorOn(Executor executor, Index length)
      : executor_(std::move(executor)),
        memory_(executor_.template allocate<T>(length)),
        length_(length) {}

  [[nodiscard]] T* data() const override { return memory_.get(); }
  [[nodiscard]] T at(Index index) const override { return executor_.download(data() + index); }
  void upload(const T* values, Index count) override { executor_.upload(data(), values, count); }
  void fill(Slice slice) override {
    executor_.for_each(length_, elementwise::Fill<T>{data(), slice});
  }
  void add_to_all(double amount) override {
    executor_.for_each(length_, elementwise::Add<T>{data(), amount});
  }
  [[nodiscard]] Index count_changed(Slice slice) const override {
    return static_cast<Index>(executor_.sum(length_, elementwise::Changed<T>{data(), slice}));
  }
  [[nodiscard]] Index count_unlike(Slice slice, double scale, double shift) const override {
    return static_cast<Index>(
        executor_.sum(length_, elementwise::Unlike<T>{data(), slice, scale, shift}));
  }
  [[nodiscard]] Index count_wrong_steps(Slice slice, double start,
                                        double tolerance) const override {
    return static_cast<Index>(
        executor_.sum(length_, elementwise::WrongStep<T>{data(), slice, start, tolerance}));
  }
  [[nodiscard]] std::uint64_t fingerprint() const override {
    return executor_.sum(length_, elementwise::Hash<T>{data()});
  }

 private:
  Executor executor_;
  std::shared_ptr<T> memory_;
  Index length_;
};

}  // namespace gpumuster
