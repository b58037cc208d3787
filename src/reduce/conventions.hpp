// What the netCDF and CF attributes of a dataset say that its stored numbers mean.
#pragma once

#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "src/reduce/dataset.hpp"

namespace gpumuster::hdf5 {

/// What cannot be read in just one way throws a `UsageError` that names the attribute.
class Conventions {
 public:
  explicit Conventions(const Dataset& dataset);

  /// Whether every stored number stands for itself.
  [[nodiscard]] bool is_plain() const;
  /// The attributes that mark gaps, with commas between.
  [[nodiscard]] const std::string& gap_attributes() const { return gap_attributes_; }

  /// The value that a stored number stands for, or none for a gap.
  template <class Number>
  [[nodiscard]] std::optional<Number> decode(Number stored) const;

  /// A virtual dataset shows its sources' stored numbers without their attributes.
  void add_source(const Conventions& source);

 private:
  /// Each step is rounded to a float where it and all before it are floats, as netCDF's readers do.
  struct Packing {
    double scale = 1;
    double offset = 0;
    bool scales_in_f32 = false;
    bool offsets_in_f32 = false;

    bool operator==(const Packing&) const = default;
  };

  /// A stored number that may be a gap or a value.
  struct Doubt {
    long double stored;
    std::string refusal;
  };

  struct Type;
  void read_signedness(const Dataset& dataset, const Type& type);
  void read_packing(const Dataset& dataset, const Type& type);
  void read_gaps(const Dataset& dataset, const Type& type);
  void read_default_fill(const Dataset& dataset, const Type& type);
  void read_valid_range(const Dataset& dataset, const Type& type);
  std::vector<long double> read_marks(const Dataset& dataset, const Type& type, const char* name,
                                      std::size_t count);
  void name_gap_attribute(const std::string& name);
  [[nodiscard]] bool is_gap(long double stored) const;
  [[nodiscard]] long double with_sign_mended(long double stored) const;

  std::string title_;
  /// What `_Unsigned` adds to a negative number.
  long double wrap_ = 0;
  Packing packing_;
  std::vector<long double> gaps_;
  long double least_ = -std::numeric_limits<long double>::infinity();
  long double most_ = std::numeric_limits<long double>::infinity();
  std::vector<Doubt> doubts_;
  std::string gap_attributes_;
};

}  // namespace gpumuster::hdf5
