#include "src/reduce/conventions.hpp"

#include <algorithm>
#include <cmath>
#include <regex>

#include "src/base/errors.hpp"
#include "src/reduce/attributes.hpp"

namespace gpumuster::hdf5 {

struct Conventions::Type {
  bool is_float;
  bool is_signed;
  int bits;

  /// NC_FILL_BYTE to NC_FILL_DOUBLE.
  [[nodiscard]] long double netcdf_fill() const {
    if (is_float) {
      return 0x1.ep122L;
    }
    const int from_the_end = bits == 64 ? 2 : 1;
    return is_signed ? from_the_end - std::ldexp(1.0L, bits - 1)
                     : std::ldexp(1.0L, bits) - from_the_end;
  }
};

namespace {

bool same(long double left, long double right) {
  return left == right || (std::isnan(left) && std::isnan(right));
}

/// `count` is how many it must hold, or 0 for any number of them.
std::optional<Attribute> numbers_of(const Dataset& dataset, const char* name, std::size_t count) {
  std::optional<Attribute> attribute = read_attribute(dataset.id, name);
  if (attribute &&
      (attribute->numbers.empty() || (count != 0 && attribute->numbers.size() != count))) {
    refuse("{} has a {} that is not {}; mend or remove that attribute", dataset.title, name,
           count == 2 ? "two numbers" : "a number");
  }
  return attribute;
}

bool is_f32(const Attribute& attribute) {
  return attribute.is_float && attribute.bytes_each <= sizeof(float);
}

bool is_netcdf_variable(const Dataset& dataset, long double netcdf_fill, bool is_float) {
  const Handle file(H5Iget_file_id(dataset.id.get()));
  if (has_attribute(file, "_NCProperties") || has_attribute(file, "_nc3_strict") ||
      has_attribute(dataset.id, "_Netcdf4Dimid") ||
      has_attribute(dataset.id, "_Netcdf4Coordinates")) {
    return true;
  }
  // Before 4.4.1, netCDF left no mark but its dimensions and its fill value.
  const Handle layout(H5Dget_create_plist(dataset.id.get()));
  H5D_fill_value_t given = H5D_FILL_VALUE_ERROR;
  check(H5Pfill_value_defined(layout.get(), &given));
  long double fill = 0;
  if (given == H5D_FILL_VALUE_USER_DEFINED) {
    check(H5Pget_fill_value(layout.get(), H5T_NATIVE_LDOUBLE, &fill));
  }
  return fill == netcdf_fill && (is_float || has_attribute(dataset.id, "DIMENSION_LIST"));
}

bool is_filled(const Dataset& dataset) {
  H5D_fill_time_t when = H5D_FILL_TIME_ERROR;
  check(H5Pget_fill_time(Handle(H5Dget_create_plist(dataset.id.get())).get(), &when));
  return when != H5D_FILL_TIME_NEVER;
}

}  // namespace

Conventions::Conventions(const Dataset& dataset) : title_(dataset.title) {
  if (const auto name = read_attribute(dataset.id, "NAME");
      name && name->text.starts_with("This is a netCDF dimension but not a netCDF variable")) {
    refuse("{} is a netCDF dimension, which holds no values; name a variable", title_);
  }
  const Handle stored(H5Dget_type(dataset.id.get()));
  const bool is_float = check(H5Tget_class(stored.get())) == H5T_FLOAT;
  const Type type{is_float, is_float || check(H5Tget_sign(stored.get())) == H5T_SGN_2,
                  static_cast<int>(H5Tget_precision(stored.get()))};
  read_signedness(dataset, type);
  read_packing(dataset, type);
  read_gaps(dataset, type);
  read_default_fill(dataset, type);
  read_valid_range(dataset, type);
}

void Conventions::read_signedness(const Dataset& dataset, const Type& type) {
  const std::optional<Attribute> attribute = read_attribute(dataset.id, "_Unsigned");
  if (!attribute || type.is_float) {
    return;
  }
  const auto says = [&](const char* word) {
    return std::regex_match(attribute->text, std::regex(word, std::regex::icase));
  };
  if (says("true *")) {
    wrap_ = type.is_signed ? std::ldexp(1.0L, type.bits) : 0;
  } else if (!says("false *") || !type.is_signed) {
    refuse(
        "{} has an _Unsigned that is neither \"true\" nor, on a signed type, \"false\"; mend or "
        "remove that attribute",
        title_);
  }
}

void Conventions::read_packing(const Dataset& dataset, const Type& type) {
  bool in_f32 = type.bits <= (type.is_float ? 32 : 16);
  const auto read = [&](const char* name, double& value) {
    if (const auto attribute = numbers_of(dataset, name, 1)) {
      value = static_cast<double>(attribute->numbers[0]);
      in_f32 = in_f32 && is_f32(*attribute);
    }
    if (!std::isfinite(value)) {
      refuse("{} has a {} of {}; mend or remove that attribute", title_, name, value);
    }
  };
  read("scale_factor", packing_.scale);
  packing_.scales_in_f32 = in_f32 && packing_.scale != 1;
  read("add_offset", packing_.offset);
  packing_.offsets_in_f32 = in_f32 && packing_.offset != 0;
  if (packing_.offset != 0 && has_attribute(dataset.id, "calibrated_nt")) {
    refuse(
        "{} has add_offset and calibrated_nt, so HDF4 would subtract the offset that CF adds; "
        "remove calibrated_nt if CF is meant, or else unpack it first",
        title_);
  }
}

std::vector<long double> Conventions::read_marks(const Dataset& dataset, const Type& type,
                                                 const char* name, std::size_t count) {
  std::optional<Attribute> attribute = numbers_of(dataset, name, count);
  if (!attribute) {
    return {};
  }
  const bool is_limit = std::string_view(name).starts_with("valid_");
  for (long double& mark : attribute->numbers) {
    // CF wants them as stored, but some writers give them unpacked.
    if (packing_ != Packing{} && attribute->is_float && !type.is_float &&
        (is_limit || std::abs(mark - std::round(mark)) > 0)) {
      refuse(
          "{} holds packed integers, but its {} is a float, which may be meant packed or "
          "unpacked; give that attribute the dataset's type",
          title_, name);
    }
    // A double 1e20 marks the float that was stored for it.
    mark = type.is_float && type.bits == 32 ? static_cast<float>(mark) : with_sign_mended(mark);
  }
  name_gap_attribute(name);
  return attribute->numbers;
}

void Conventions::read_gaps(const Dataset& dataset, const Type& type) {
  gaps_ = read_marks(dataset, type, "_FillValue", 1);
  std::ranges::copy(read_marks(dataset, type, "missing_value", 0), std::back_inserter(gaps_));
}

void Conventions::read_default_fill(const Dataset& dataset, const Type& type) {
  const long double fill = type.netcdf_fill();
  if (has_attribute(dataset.id, "_FillValue") ||
      !is_netcdf_variable(dataset, fill, type.is_float)) {
    return;
  }
  if (type.bits > 8 && wrap_ == 0) {
    gaps_.push_back(fill);
    name_gap_attribute("netCDF's default _FillValue");
  } else if (is_filled(dataset)) {
    // It is a likely value of a byte, and lies in the middle of an _Unsigned type's range.
    doubts_.push_back(
        {with_sign_mended(fill),
         fmt::format("{} holds {:.0f}, which may be a value or netCDF's default fill, and its "
                     "readers differ; give it a _FillValue",
                     title_, with_sign_mended(fill))});
  }
}

void Conventions::read_valid_range(const Dataset& dataset, const Type& type) {
  if (const auto range = read_marks(dataset, type, "valid_range", 2); !range.empty()) {
    least_ = range[0];
    most_ = range[1];
  } else {
    for (const long double least : read_marks(dataset, type, "valid_min", 1)) {
      least_ = least;
    }
    for (const long double most : read_marks(dataset, type, "valid_max", 1)) {
      most_ = most;
    }
  }
  if (least_ > most_) {
    refuse("{} has a valid_range, or valid_min and valid_max, from {} down to {}; mend that",
           title_, static_cast<double>(least_), static_cast<double>(most_));
  }
}

void Conventions::name_gap_attribute(const std::string& name) {
  gap_attributes_ += (gap_attributes_.empty() ? "" : ", ") + name;
}

long double Conventions::with_sign_mended(long double stored) const {
  // No stored number is below -wrap / 2, so a mark that is must not become one.
  return stored < 0 && stored >= -wrap_ / 2 ? stored + wrap_ : stored;
}

bool Conventions::is_plain() const {
  return wrap_ == 0 && packing_ == Packing{} && gap_attributes_.empty() && doubts_.empty();
}

bool Conventions::is_gap(long double stored) const {
  const long double value = with_sign_mended(stored);
  return value < least_ || value > most_ ||
         std::ranges::any_of(gaps_, [&](long double gap) { return same(gap, value); });
}

template <class Number>
std::optional<Number> Conventions::decode(Number stored) const {
  if (is_gap(stored)) {
    return std::nullopt;
  }
  const auto mended = static_cast<Number>(with_sign_mended(stored));
  for (const Doubt& doubt : doubts_) {
    if (same(doubt.stored, mended)) {
      throw UsageError(doubt.refusal);
    }
  }
  if (packing_ == Packing{}) {
    return mended;
  }
  // A double is wide enough that rounding it again gives the float's own product and sum.
  const auto rounded = [](double value, bool to_f32) {
    return to_f32 ? static_cast<float>(value) : value;
  };
  const double scaled =
      rounded(static_cast<double>(mended) * packing_.scale, packing_.scales_in_f32);
  return rounded(scaled + packing_.offset, packing_.offsets_in_f32);
}

template std::optional<double> Conventions::decode(double) const;
template std::optional<long double> Conventions::decode(long double) const;

void Conventions::add_source(const Conventions& source) {
  const auto refusal = [&](const char* names) {
    return fmt::format(
        "{} does not have the {} of its source {}; copy that to it, or reduce the sources one by "
        "one",
        title_, names, source.title_);
  };
  if (source.packing_ != Packing{} && source.packing_ != packing_) {
    throw UsageError(refusal("scale_factor and add_offset"));
  }
  if (source.wrap_ != 0 && source.wrap_ != wrap_) {
    throw UsageError(refusal("_Unsigned"));
  }
  if (source.least_ > least_ || source.most_ < most_) {
    throw UsageError(refusal("valid_range, valid_min or valid_max"));
  }
  std::vector<Doubt> doubts = source.doubts_;
  for (const long double gap : source.gaps_) {
    doubts.push_back({gap, refusal(source.gap_attributes_.c_str())});
  }
  for (Doubt& doubt : doubts) {
    doubt.stored = with_sign_mended(doubt.stored);
    if (std::ranges::none_of(
            doubts_, [&](const Doubt& known) { return same(known.stored, doubt.stored); })) {
      doubts_.push_back(doubt);
    }
  }
}

}  // namespace gpumuster::hdf5
