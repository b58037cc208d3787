#include "src/transport/loading.hpp"

#include <dlfcn.h>

#include <array>
#include <csignal>

#include "src/base/errors.hpp"

namespace gpumuster::network {

void* load_first_of(std::initializer_list<const char*> names) {
  constexpr std::array taken_over{SIGHUP, SIGINT, SIGILL,  SIGABRT,
                                  SIGBUS, SIGFPE, SIGSEGV, SIGTERM};
  std::array<struct sigaction, taken_over.size()> ours{};
  for (std::size_t i = 0; i < ours.size(); ++i) {
    check_errno(sigaction(taken_over.at(i), nullptr, &ours.at(i)), "sigaction");
  }
  void* library = nullptr;
  for (const char* name : names) {
    library = library != nullptr ? library : dlopen(name, RTLD_NOW | RTLD_GLOBAL);
  }
  for (std::size_t i = 0; i < ours.size(); ++i) {
    check_errno(sigaction(taken_over.at(i), &ours.at(i), nullptr), "sigaction");
  }
  return library;
}

}  // namespace gpumuster::network
