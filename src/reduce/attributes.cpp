#include "src/reduce/attributes.hpp"

#include <memory>

namespace gpumuster::hdf5 {
namespace {

std::string text_of(const Handle& attribute, const Handle& type) {
  if (check(H5Tis_variable_str(type.get())) > 0) {
    char* text = nullptr;
    check(H5Aread(attribute.get(), type.get(), static_cast<void*>(&text)));
    const std::unique_ptr<char, decltype(&H5free_memory)> owner(text, H5free_memory);
    return text == nullptr ? "" : text;
  }
  std::vector<char> text(H5Tget_size(type.get()) + 1);
  check(H5Aread(attribute.get(), type.get(), text.data()));
  return text.data();
}

}  // namespace

bool has_attribute(const Handle& object, const char* name) {
  return check(H5Aexists(object.get(), name)) > 0;
}

std::optional<Attribute> read_attribute(const Handle& object, const char* name) {
  if (!has_attribute(object, name)) {
    return std::nullopt;
  }
  const Handle attribute(H5Aopen(object.get(), name, H5P_DEFAULT));
  const Handle type(H5Aget_type(attribute.get()));
  const H5T_class_t kind = check(H5Tget_class(type.get()));
  const hssize_t count =
      check(H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute.get())).get()));
  Attribute read{.is_float = kind == H5T_FLOAT, .bytes_each = H5Tget_size(type.get())};
  if (kind == H5T_STRING && count == 1) {
    read.text = text_of(attribute, type);
  } else if ((kind == H5T_FLOAT || kind == H5T_INTEGER) && count > 0) {
    read.numbers.resize(count);
    check(H5Aread(attribute.get(), H5T_NATIVE_LDOUBLE, read.numbers.data()));
  }
  return read;
}

}  // namespace gpumuster::hdf5
