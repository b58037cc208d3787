// libfabric, loaded when it is first needed, so that a node without it can run all else. Most of
// its calls are inline, and go through the objects that these few functions give.
#pragma once

#include <rdma/fabric.h>

#include <string>

#include "src/transport/loading.hpp"

namespace gpumuster::network {

/// The address of one of libfabric's functions. Throws `Unsupported` if it cannot be loaded.
void* libfabric_function(const char* name);

/// As `LIBFABRIC(fi_freeinfo)(info)`.
#define LIBFABRIC(name) GPUMUSTER_LOADED(::gpumuster::network::libfabric_function, name)

/// The file that was loaded.
std::string libfabric_file();

/// The words for an error's number, of either sign.
std::string libfabric_error(ssize_t error);

/// Throws `Unsupported`, since it is libfabric or its set-up that has failed.
void check_libfabric(ssize_t result, const char* call);

}  // namespace gpumuster::network
