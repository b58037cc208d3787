#pragma once

#include <hdf5.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace gpumuster::hdf5 {

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The innermost entry of HDF5's error stack, which is the one that names the cause.
std::string last_error();

template <class Result>
Result check(Result result) {
  if (result < 0) {
    throw Error(last_error());
  }
  return result;
}

/// Owns an identifier of any kind.
class Handle {
 public:
  explicit Handle(hid_t id) : id_(check(id)) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  Handle& operator=(Handle&&) = delete;
  ~Handle() {
    if (id_ >= 0) {
      H5Idec_ref(id_);
    }
  }

  [[nodiscard]] hid_t get() const { return id_; }

  /// For a handle whose closing writes, and so can fail.
  void close() { check(H5Idec_ref(std::exchange(id_, H5I_INVALID_HID))); }
  /// Leaves it open until the process ends.
  void abandon() { id_ = H5I_INVALID_HID; }

 private:
  hid_t id_;
};

/// Access without locks, which fail on NFS and Lustre. It also silences HDF5's own printing.
Handle file_access();

}  // namespace gpumuster::hdf5
