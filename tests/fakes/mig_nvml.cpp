// Stands in for libnvidia-ml on a node with one card in MIG slices and one whole card.
#include <array>
#include <cstring>

#include "src/evidence/driver/nvml_abi.hpp"

namespace {

using gpumuster::nvml::Handle;
using gpumuster::nvml::Result;
using gpumuster::nvml::success;

constexpr Result not_supported = 3;
constexpr Result not_found = 6;

constexpr std::array cards{"GPU-split", "GPU-n1-2"};
constexpr std::array<const char*, 3> slices{"MIG-n1-0", nullptr, "MIG-n1-1"};

const char* uuid_of(Handle part) { return reinterpret_cast<const char*>(part); }

Result give(Handle* part, const char* uuid) {
  *part = reinterpret_cast<Handle>(const_cast<char*>(uuid));  // NOLINT(*-const-cast)
  return uuid != nullptr ? success : not_found;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,misc-use-internal-linkage)
extern "C" {

Result nvmlInit_v2() { return success; }
Result nvmlShutdown() { return success; }
Result nvmlDeviceGetHandleByUUID(const char* /*uuid*/, Handle* part) {
  return give(part, slices.front());
}
Result nvmlDeviceGetCount_v2(unsigned* count) {
  *count = cards.size();
  return success;
}
Result nvmlDeviceGetHandleByIndex_v2(unsigned index, Handle* card) {
  return give(card, cards.at(index));
}
Result nvmlDeviceGetMaxMigDeviceCount(Handle card, unsigned* count) {
  *count = slices.size();
  return uuid_of(card) == cards.front() ? success : not_supported;
}
Result nvmlDeviceGetMigDeviceHandleByIndex(Handle /*card*/, unsigned index, Handle* slice) {
  return give(slice, slices.at(index));
}
Result nvmlDeviceGetUUID(Handle part, char* text, unsigned size) {
  std::strncpy(text, uuid_of(part), size);
  return success;
}
}
// NOLINTEND(readability-identifier-naming,misc-use-internal-linkage)
