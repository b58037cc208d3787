// Turns records into bytes and back, between ranks and child processes of one build.
// A record names its members in a static `fields(visit)`.
#pragma once

#include <algorithm>
#include <cstring>
#include <span>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

namespace gpumuster {

using Bytes = std::vector<char>;

namespace wire {

template <class T>
concept Scalar = std::is_arithmetic_v<T> || std::is_enum_v<T>;

template <class T>
concept Sequence = requires(T sequence) { sequence.resize(0); };

/// Calls `write(bytes, count)` for each piece of the value's form, in order.
template <class T>
void put(auto& write, const T& value) {
  if constexpr (Scalar<T>) {
    write(&value, sizeof(T));
  } else if constexpr (Sequence<T>) {
    put(write, value.size());
    if constexpr (Scalar<typename T::value_type>) {
      write(value.data(), std::span(value).size_bytes());
    } else {
      for (const auto& item : value) {
        put(write, item);
      }
    }
  } else {
    T::fields([&](const char* /*name*/, auto member) { put(write, value.*member); });
  }
}

inline void expect(std::span<const char> in, std::size_t bytes) {
  if (in.size() < bytes) {
    throw std::runtime_error("a message between gpumuster's processes is cut short");
  }
}

template <class T>
void take(std::span<const char>& in, T& value) {
  if constexpr (Scalar<T>) {
    expect(in, sizeof(T));
    std::memcpy(&value, in.data(), sizeof(T));
    in = in.subspan(sizeof(T));
  } else if constexpr (Sequence<T>) {
    std::size_t size = 0;
    take(in, size);
    expect(in, size);
    value.resize(size);
    if constexpr (Scalar<typename T::value_type>) {
      const std::size_t bytes = std::span(value).size_bytes();
      expect(in, bytes);
      std::copy_n(in.data(), bytes, reinterpret_cast<char*>(value.data()));
      in = in.subspan(bytes);
    } else {
      for (auto& item : value) {
        take(in, item);
      }
    }
  } else {
    T::fields([&](const char* /*name*/, auto member) { take(in, value.*member); });
  }
}

}  // namespace wire

template <class T>
void pack_onto(Bytes& bytes, const T& value) {
  const std::size_t first = bytes.size();
  std::size_t size = first;
  auto count = [&](const void* /*piece*/, std::size_t length) { size += length; };
  wire::put(count, value);
  bytes.resize(size);
  auto write = [end = bytes.data() + first](const void* piece, std::size_t length) mutable {
    end = std::copy_n(static_cast<const char*>(piece), length, end);
  };
  wire::put(write, value);
}

template <class T>
Bytes pack(const T& value) {
  Bytes bytes;
  pack_onto(bytes, value);
  return bytes;
}

template <class T>
T unpack(std::span<const char> bytes) {
  T value{};
  wire::take(bytes, value);
  return value;
}

}  // namespace gpumuster
