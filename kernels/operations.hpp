// What the CUDA kernels, the Kokkos kernels and the vendor baselines all offer (C++17).
#pragma once

#include <cstdint>
#include <stdexcept>
#include <variant>

#include "kernels/exact/accumulator.hpp"
#include "kernels/inputs.hpp"
#include "kernels/portable.hpp"

namespace gpumuster {

/// The base of every interface: an object that is used through a pointer and never copied.
class Interface {
 public:
  Interface() = default;
  Interface(const Interface&) = delete;
  Interface& operator=(const Interface&) = delete;
  Interface(Interface&&) = delete;
  Interface& operator=(Interface&&) = delete;
  virtual ~Interface() = default;
};

/// This build cannot do the work here. No hardware is at fault.
class Unsupported : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Part of an input: element i holds `input.at(first + i)`.
struct Slice {
  Input input;
  Index first = 0;
};

/// An array in the memory that the kernels read. Every call returns with its work finished.
template <class T>
class Vector : public Interface {
 public:
  [[nodiscard]] virtual T* data() const = 0;
  [[nodiscard]] virtual T at(Index index) const = 0;
  virtual void upload(const T* values, Index count) = 0;
  virtual void fill(Slice slice) = 0;
  virtual void add_to_all(double amount) = 0;
  /// How many elements differ from the slice in any bit.
  [[nodiscard]] virtual Index count_changed(Slice slice) const = 0;
  /// How many elements are not `scale` times the slice's, plus `shift`.
  [[nodiscard]] virtual Index count_unlike(Slice slice, double scale, double shift) const = 0;
  /// How many elements are not the one before (or `start`) plus the slice's, within `tolerance`.
  [[nodiscard]] virtual Index count_wrong_steps(Slice slice, double start,
                                                double tolerance) const = 0;
  /// A hash of every bit and its position.
  [[nodiscard]] virtual std::uint64_t fingerprint() const = 0;
};

enum class Terms : std::uint8_t { values, products };

using Total = std::variant<double, exact::Accumulator>;

inline double rounded(const Total& total) {
  const auto* accumulator = std::get_if<exact::Accumulator>(&total);
  return accumulator != nullptr ? exact::rounded(*accumulator) : std::get<double>(total);
}

/// A sum of x, or of x × y. Arrays are 16-byte aligned. Each `enqueue` needs its `wait`.
template <class T>
class Reduction : public Interface {
 public:
  virtual void enqueue(const T* x, const T* y, Index length) = 0;
  virtual Total wait() = 0;
};

/// An inclusive prefix sum, of the length that it was made for, between 16-byte aligned arrays.
template <class T>
class Scan : public Interface {
 public:
  virtual void enqueue(const T* input, T* output) = 0;
};

}  // namespace gpumuster
