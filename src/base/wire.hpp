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

template <class T>
void put(Bytes& out, const T& value) {
  if constexpr (Scalar<T>) {
    out.resize(out.size() + sizeof(T));
    std::memcpy(out.data() + out.size() - sizeof(T), &value, sizeof(T));
  } else if constexpr (Sequence<T>) {
    put(out, value.size());
    if constexpr (Scalar<typename T::value_type>) {
      const std::size_t bytes = std::span(value).size_bytes();
      out.resize(out.size() + bytes);
      std::copy_n(reinterpret_cast<const char*>(value.data()), bytes,
                  out.data() + out.size() - bytes);
    } else {
      for (const auto& item : value) {
        put(out, item);
      }
    }
  } else {
    T::fields([&](const char* /*name*/, auto member) { put(out, value.*member); });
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
Bytes pack(const T& value) {
  Bytes bytes;
  wire::put(bytes, value);
  return bytes;
}

template <class T>
T unpack(std::span<const char> bytes) {
  T value{};
  wire::take(bytes, value);
  return value;
}

}  // namespace gpumuster
