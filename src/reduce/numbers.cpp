#include "src/reduce/numbers.hpp"

#include <cmath>
#include <limits>
#include <span>
#include <vector>

#include "src/base/errors.hpp"
#include "src/reduce/sources.hpp"

namespace gpumuster::hdf5 {
namespace {

/// Room for the chunks that two reads in a row share, where pieces cannot follow the chunks.
constexpr std::size_t cache_bytes = std::size_t{64} << 20U;

/// Whether a double holds every value of the type.
bool is_narrow(const Handle& type, const std::string& name) {
  const H5T_class_t kind = check(H5Tget_class(type.get()));
  if ((kind == H5T_INTEGER || kind == H5T_FLOAT) &&
      H5Tget_precision(type.get()) > H5Tget_precision(H5T_NATIVE_LDOUBLE)) {
    refuse(
        "'{}' holds numbers of {} bits, which this machine cannot read exactly; convert them to "
        "doubles",
        name, H5Tget_precision(type.get()));
  }
  if (kind == H5T_INTEGER) {
    return H5Tget_precision(type.get()) <= std::numeric_limits<double>::digits;
  }
  if (kind != H5T_FLOAT) {
    refuse("'{}' holds {}, not numbers; name a dataset of floats or integers", name,
           kind == H5T_STRING ? "text" : "records, arrays, enumerations or raw bytes");
  }
  return H5Tget_size(type.get()) <= sizeof(double);
}

/// Turns stored numbers into their values and gaps into zeros, and gives the gaps' positions.
template <class Number>
std::vector<std::size_t> decode(std::span<Number> numbers, const Conventions& conventions) {
  std::vector<std::size_t> gaps;
  if (conventions.is_plain()) {
    return gaps;
  }
  for (std::size_t position = 0; position < numbers.size(); ++position) {
    const std::optional<Number> value = conventions.decode(numbers[position]);
    numbers[position] = value.value_or(0);
    if (!value) {
      gaps.push_back(position);
    }
  }
  return gaps;
}

}  // namespace

struct Numbers::Handles {
  Handles(const std::filesystem::path& file, const std::string& name, bool count_unwritten)
      : dataset(open_dataset(open_file(file), name, cache_bytes)),
        narrow(is_narrow(Handle(H5Dget_type(dataset.id.get())), name)),
        conventions(dataset),
        sources(dataset, conventions, count_unwritten, cache_bytes),
        space(H5Dget_space(dataset.id.get())) {}

  Dataset dataset;
  bool narrow;
  Conventions conventions;
  Sources sources;
  /// Kept, because each request for an endless virtual dataset's searches for its sources anew.
  Handle space;
};

Numbers::Numbers(const std::filesystem::path& file, const std::string& name,
                 bool count_unwritten) try
    : handles_(std::make_unique<Handles>(file, name, count_unwritten)),
      name_(name),
      shape_(shape_of(handles_->space)) {
  std::vector<hsize_t> chunk(shape_.size(), 1);
  const Handle layout(H5Dget_create_plist(handles_->dataset.id.get()));
  if (check(H5Pget_layout(layout.get())) == H5D_CHUNKED) {
    check(H5Pget_chunk(layout.get(), static_cast<int>(chunk.size()), chunk.data()));
  }
  chunk_.assign(chunk.begin(), chunk.end());
} catch (const Error& error) {
  refuse("cannot read '{}' in {}: {}", name, file.string(), error.what());
} catch (const std::system_error& error) {
  refuse("cannot read '{}' in {}: {}", name, file.string(), error.what());
}

Numbers::Numbers(Numbers&&) noexcept = default;
Numbers& Numbers::operator=(Numbers&&) noexcept = default;
Numbers::~Numbers() = default;

const std::string& Numbers::note() const { return handles_->sources.note(); }

const std::string& Numbers::gap_attributes() const {
  return handles_->conventions.gap_attributes();
}

std::vector<std::size_t> Numbers::read(const Box& box, double* values) const try {
  const std::vector<hsize_t> start(box.start.begin(), box.start.end());
  const std::vector<hsize_t> count(box.count.begin(), box.count.end());
  const Handle in_file(H5Scopy(handles_->space.get()));
  if (check(H5Sget_simple_extent_type(in_file.get())) == H5S_SIMPLE) {
    check(H5Sselect_hyperslab(in_file.get(), H5S_SELECT_SET, start.data(), nullptr, count.data(),
                              nullptr));
  }
  // With the box's own shape, or HDF5 maps the chunks element by element.
  const Handle in_memory(H5Screate_simple(static_cast<int>(count.size()), count.data(), nullptr));
  const auto read_as = [&](hid_t type, void* into) {
    check(H5Dread(handles_->dataset.id.get(), type, in_memory.get(), in_file.get(), H5P_DEFAULT,
                  into));
  };
  if (handles_->narrow) {
    read_as(H5T_NATIVE_DOUBLE, values);
    return decode(std::span(values, volume(box.count)), handles_->conventions);
  }
  // A long double holds every 64-bit integer, on x86-64 and on Arm.
  std::vector<long double> wide(volume(box.count));
  read_as(H5T_NATIVE_LDOUBLE, wide.data());
  std::vector<std::size_t> gaps = decode(std::span(wide), handles_->conventions);
  for (const long double value : wide) {
    *values = static_cast<double>(value);
    if (*values++ != value && !std::isnan(value)) {
      refuse(
          "'{}' holds {:.21g}, which a double cannot hold, so the result would not be exact; "
          "convert the data if rounding will do",
          name_, value);
    }
  }
  return gaps;
} catch (const Error& error) {
  refuse("cannot read '{}': {}; the file may be damaged", name_, error.what());
}

}  // namespace gpumuster::hdf5
