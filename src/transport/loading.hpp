#pragma once

#include <initializer_list>

namespace gpumuster::network {

/// The first of those libraries that can be loaded, for good, since they leave hooks behind. The
/// signals that it takes over as it loads are taken back. Null, with the reason in `dlerror`.
void* load_first_of(std::initializer_list<const char*> names);

}  // namespace gpumuster::network

/// The function `name`, as `find` gives its address. Each place looks it up once.
#define GPUMUSTER_LOADED(find, name)                                               \
  ([] {                                                                            \
    static const auto function = reinterpret_cast<decltype(&(name))>(find(#name)); \
    return function;                                                               \
  }())
