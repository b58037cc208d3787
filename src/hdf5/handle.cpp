#include "src/hdf5/handle.hpp"

#include <regex>

namespace gpumuster::hdf5 {

std::string last_error() {
  std::string innermost = "HDF5 gave no reason";
  const auto keep_first = [](unsigned depth, const H5E_error2_t* error, void* text) -> herr_t {
    if (depth == 0) {
      *static_cast<std::string*>(text) = error->desc;
    }
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &innermost);
  // A failed system call comes wrapped in addresses and offsets.
  std::smatch match;
  return std::regex_search(innermost, match, std::regex("error message = '([^']*)'")) ? match.str(1)
                                                                                      : innermost;
}

Handle file_access() {
  // HDF5's exit handler crashes on a file that a full disk kept from closing. Only the first call
  // has an effect, and later ones say so by failing.
  static_cast<void>(H5dont_atexit());
  check(H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr));
  Handle access(H5Pcreate(H5P_FILE_ACCESS));
#if H5_VERSION_GE(1, 12, 1) || (H5_VERSION_GE(1, 10, 7) && H5_VERSION_LE(1, 10, 99))
  check(H5Pset_file_locking(access.get(), false, true));
#endif
  return access;
}

}  // namespace gpumuster::hdf5
