#include "src/hdf5/writer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "src/hdf5/handle.hpp"

namespace gpumuster::hdf5 {
namespace {

Handle text_type(std::size_t length) {
  Handle type(H5Tcopy(H5T_C_S1));
  check(H5Tset_size(type.get(), length));
  check(H5Tset_cset(type.get(), H5T_CSET_UTF8));
  check(H5Tset_strpad(type.get(), length == H5T_VARIABLE ? H5T_STR_NULLTERM : H5T_STR_NULLPAD));
  return type;
}

void write_attribute(const Handle& file, const std::string& name, hid_t type, const void* value) {
  const Handle space(H5Screate(H5S_SCALAR));
  Handle attribute(
      H5Acreate2(file.get(), name.c_str(), type, space.get(), H5P_DEFAULT, H5P_DEFAULT));
  check(H5Awrite(attribute.get(), type, value));
  attribute.close();
}

void write_dataset(const Handle& file, const std::string& name, hid_t type, const void* values,
                   hsize_t count) {
  const Handle space(H5Screate_simple(1, &count, nullptr));
  const Handle links(H5Pcreate(H5P_LINK_CREATE));
  check(H5Pset_create_intermediate_group(links.get(), 1));
  Handle dataset(H5Dcreate2(file.get(), name.c_str(), type, space.get(), links.get(), H5P_DEFAULT,
                            H5P_DEFAULT));
  if (count > 0) {
    check(H5Dwrite(dataset.get(), type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
  }
  dataset.close();
}

}  // namespace

std::string library_version() {
  return fmt::format("{}.{}.{}", H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE);
}

Writer::Writer(const std::filesystem::path& path) {
  const Handle access = file_access();
  // Otherwise a small dataset is written only as it is closed. If that fails, HDF5 1.14 keeps the
  // freed dataset on its list, and crashes on closing the file.
  check(H5Pset_sieve_buf_size(access.get(), 0));
  file_ =
      std::make_unique<Handle>(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, access.get()));
}

// After a failed write, closing fails too, and some releases of HDF5 then abort.
Writer::~Writer() { file_->abandon(); }

void Writer::attribute(const std::string& name, std::int64_t value) {
  write_attribute(*file_, name, H5T_NATIVE_INT64, &value);
}

void Writer::attribute(const std::string& name, const std::string& value) {
  const char* text = value.c_str();
  write_attribute(*file_, name, text_type(H5T_VARIABLE).get(), static_cast<const void*>(&text));
}

void Writer::column(const std::string& name, std::span<const int> values) {
  write_dataset(*file_, name, H5T_NATIVE_INT, values.data(), values.size());
}

void Writer::column(const std::string& name, std::span<const std::int64_t> values) {
  write_dataset(*file_, name, H5T_NATIVE_INT64, values.data(), values.size());
}

void Writer::column(const std::string& name, std::span<const double> values) {
  write_dataset(*file_, name, H5T_NATIVE_DOUBLE, values.data(), values.size());
}

void Writer::column(const std::string& name, std::span<const char* const> values) {
  write_dataset(*file_, name, text_type(H5T_VARIABLE).get(),
                static_cast<const void*>(values.data()), values.size());
}

void Writer::column(const std::string& name, std::span<const std::string_view> values) {
  std::size_t width = 1;
  for (const std::string_view value : values) {
    width = std::max(width, value.size());
  }
  std::vector<char> padded(width * values.size());
  for (std::size_t row = 0; row < values.size(); ++row) {
    std::ranges::copy(values[row], padded.data() + row * width);
  }
  write_dataset(*file_, name, text_type(width).get(), padded.data(), values.size());
}

void Writer::close() {
  check(H5Fflush(file_->get(), H5F_SCOPE_LOCAL));
  file_->close();
}

}  // namespace gpumuster::hdf5
