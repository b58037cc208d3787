#include "src/hdf5/writer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "src/hdf5/handle.hpp"

namespace gpumuster::hdf5 {
namespace {

constexpr std::size_t longest_word = 11;

Handle text_type(std::size_t length) {
  Handle type(H5Tcopy(H5T_C_S1));
  check(H5Tset_size(type.get(), length));
  check(H5Tset_cset(type.get(), H5T_CSET_UTF8));
  check(H5Tset_strpad(type.get(), length == H5T_VARIABLE ? H5T_STR_NULLTERM : H5T_STR_NULLPAD));
  return type;
}

void write_attribute(const Handle& file, const std::string& name, hid_t type, const void* value) {
  if (check(H5Aexists(file.get(), name.c_str())) > 0) {
    check(H5Adelete(file.get(), name.c_str()));
  }
  const Handle space(H5Screate(H5S_SCALAR));
  Handle attribute(
      H5Acreate2(file.get(), name.c_str(), type, space.get(), H5P_DEFAULT, H5P_DEFAULT));
  check(H5Awrite(attribute.get(), type, value));
  attribute.close();
}

Handle create_dataset(const Handle& file, const std::string& name, hid_t type, hsize_t count,
                      hsize_t chunk_rows) {
  const std::string group = name.substr(0, name.rfind('/'));
  if (check(H5Lexists(file.get(), group.c_str(), H5P_DEFAULT)) > 0 &&
      check(H5Lexists(file.get(), name.c_str(), H5P_DEFAULT)) > 0) {
    check(H5Ldelete(file.get(), name.c_str(), H5P_DEFAULT));
  }
  const hsize_t most = chunk_rows > 0 ? H5S_UNLIMITED : count;
  const Handle space(H5Screate_simple(1, &count, &most));
  const Handle links(H5Pcreate(H5P_LINK_CREATE));
  check(H5Pset_create_intermediate_group(links.get(), 1));
  const Handle layout(H5Pcreate(H5P_DATASET_CREATE));
  if (const hsize_t rows = chunk_rows > 0 ? chunk_rows : count; rows > 0) {
    check(H5Pset_chunk(layout.get(), 1, &rows));
    // It packs nothing, but has a checksum. Fletcher's would pass a chunk that is all zeros.
    check(H5Pset_deflate(layout.get(), 0));
  }
  return Handle(H5Dcreate2(file.get(), name.c_str(), type, space.get(), links.get(), layout.get(),
                           H5P_DEFAULT));
}

void write_dataset(const Handle& file, const std::string& name, hid_t type, const void* values,
                   hsize_t count, Placement at) {
  const hsize_t first = at.first;
  Handle dataset = first == 0 ? create_dataset(file, name, type, count, at.chunk_rows)
                              : Handle(H5Dopen2(file.get(), name.c_str(), H5P_DEFAULT));
  if (const hsize_t end = first + count; first > 0) {
    check(H5Dset_extent(dataset.get(), &end));
  }
  if (count > 0) {
    const Handle in_memory(H5Screate_simple(1, &count, nullptr));
    const Handle in_file(H5Dget_space(dataset.get()));
    check(H5Sselect_hyperslab(in_file.get(), H5S_SELECT_SET, &first, nullptr, &count, nullptr));
    check(H5Dwrite(dataset.get(), type, in_memory.get(), in_file.get(), H5P_DEFAULT, values));
  }
  dataset.close();
}

class Adler32 {
 public:
  void add(std::string_view bytes) {
    constexpr std::uint32_t prime = 65521;
    for (const char byte : bytes) {
      low_ = (low_ + static_cast<unsigned char>(byte)) % prime;
      high_ = (high_ + low_) % prime;
    }
  }

  [[nodiscard]] std::uint64_t value() const { return (high_ << 16U) | low_; }

 private:
  std::uint32_t low_ = 1;
  std::uint32_t high_ = 0;
};

/// HDF5 keeps text in a heap that has no checksum. The low half of this one is the Adler-32 of the
/// texts, each with a zero byte after it. The high half is that of the stored chunk, so that a
/// column which another program has edited is not taken for damaged.
void add_checksum(const Handle& dataset, std::span<const char* const> texts) {
  const hsize_t first = 0;
  hsize_t size = 0;
  check(H5Dget_chunk_storage_size(dataset.get(), &first, &size));
  std::string chunk(size, '\0');
  std::uint32_t filters = 0;
#if H5_VERSION_GE(2, 0, 0)
  check(H5Dread_chunk1(dataset.get(), H5P_DEFAULT, &first, &filters, chunk.data()));
#else
  check(H5Dread_chunk(dataset.get(), H5P_DEFAULT, &first, &filters, chunk.data()));
#endif
  Adler32 of_references;
  of_references.add(chunk);
  Adler32 of_texts;
  for (const char* text : texts) {
    of_texts.add({text, std::strlen(text) + 1});
  }
  const std::uint64_t both = (of_references.value() << 32U) | of_texts.value();
  write_attribute(dataset, "checksum", H5T_NATIVE_UINT64, &both);
}

}  // namespace

std::string library_version() {
  return fmt::format("{}.{}.{}", H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE);
}

Writer::Writer(const std::filesystem::path& path, Mode mode) {
  const Handle access = file_access();
  // Otherwise a small dataset is written only as it is closed. If that fails, HDF5 1.14 keeps the
  // freed dataset on its list, and crashes on closing the file.
  check(H5Pset_sieve_buf_size(access.get(), 0));
  // The same goes for a chunk in the cache.
  check(H5Pset_cache(access.get(), 0, 0, 0, 1));
  // From this version of the format on, HDF5's own structures have checksums.
  check(H5Pset_libver_bounds(access.get(), H5F_LIBVER_V110, H5F_LIBVER_V110));
  file_ = std::make_unique<Handle>(
      mode == Mode::create ? H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, access.get())
                           : H5Fopen(path.c_str(), H5F_ACC_RDWR, access.get()));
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

void Writer::column(const std::string& name, std::span<const int> values, Placement at) {
  write_dataset(*file_, name, H5T_NATIVE_INT, values.data(), values.size(), at);
}

void Writer::column(const std::string& name, std::span<const std::int64_t> values, Placement at) {
  write_dataset(*file_, name, H5T_NATIVE_INT64, values.data(), values.size(), at);
}

void Writer::column(const std::string& name, std::span<const double> values, Placement at) {
  write_dataset(*file_, name, H5T_NATIVE_DOUBLE, values.data(), values.size(), at);
}

void Writer::column(const std::string& name, std::span<const char* const> values, Placement at) {
  write_dataset(*file_, name, text_type(H5T_VARIABLE).get(),
                static_cast<const void*>(values.data()), values.size(), at);
  if (at.chunk_rows == 0 && !values.empty()) {
    Handle dataset(H5Dopen2(file_->get(), name.c_str(), H5P_DEFAULT));
    add_checksum(dataset, values);
    dataset.close();
  }
}

void Writer::column(const std::string& name, std::span<const std::string_view> values,
                    Placement at) {
  std::size_t width = at.chunk_rows > 0 ? longest_word : 1;
  for (const std::string_view value : values) {
    width = std::max(width, value.size());
  }
  if (width > longest_word) {
    throw Error(name + " has a word that is too long for its column");
  }
  std::vector<char> padded(width * values.size());
  for (std::size_t row = 0; row < values.size(); ++row) {
    std::ranges::copy(values[row], padded.data() + row * width);
  }
  write_dataset(*file_, name, text_type(width).get(), padded.data(), values.size(), at);
}

void Writer::close() {
  check(H5Fflush(file_->get(), H5F_SCOPE_LOCAL));
  file_->close();
}

}  // namespace gpumuster::hdf5
