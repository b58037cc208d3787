#include "src/nccl/nccl_log.hpp"

#include <fmt/core.h>
#include <strings.h>
#include <sys/mman.h>

#include <array>
#include <cstdio>
#include <cstdlib>

#include "src/base/errors.hpp"
#include "src/base/variables.hpp"

namespace gpumuster {
namespace {

/// From such as "P2P/CUMEM/read" or "NET/AWS Libfabric/0(1)/GDRDMA/Shared".
std::string transport_of(std::string_view via) {
  const std::size_t kind_end = via.find('/');
  const std::string_view kind = via.substr(0, kind_end);
  if (kind == "P2P" || kind == "SHM") {
    // NVLink to another node.
    return via.starts_with("P2P/MNNVL") ? "P2P/MNNVL" : std::string(kind);
  }
  if (kind != "NET" && kind != "COLLNET") {
    return "";
  }
  return fmt::format("{}{}", via.substr(0, via.find('/', kind_end + 1)),
                     via.find("/GDRDMA") != std::string_view::npos ? "/GDRDMA" : "");
}

}  // namespace

void set_nccl_variable(const char* name, const std::string& value) {
  check_errno(setenv(name, value.c_str(), 1), "setenv");
}

std::set<std::string> transports_in(std::string_view log) {
  constexpr std::string_view via = " via ";
  std::set<std::string> transports;
  while (!log.empty()) {
    const std::string_view line = log.substr(0, log.find('\n'));
    log.remove_prefix(std::min(log.size(), line.size() + 1));
    if (const std::size_t at = line.find(via); at != std::string_view::npos) {
      transports.insert(transport_of(line.substr(at + via.size())));
    } else if (line.find("NVLS comm ") != std::string_view::npos) {
      transports.insert("NVLS");
    }
  }
  transports.erase("");
  return transports;
}

NcclLog::NcclLog() : file_(check_errno(memfd_create("nccl-log", MFD_CLOEXEC), "memfd_create")) {
  const std::string level = variable("NCCL_DEBUG").value_or("");
  echoes_ = strcasecmp(level.c_str(), "INFO") == 0 || strcasecmp(level.c_str(), "TRACE") == 0;
  if (!echoes_) {
    set_nccl_variable("NCCL_DEBUG", "INFO");
    // Other subsystems write a line for every call.
    set_nccl_variable("NCCL_DEBUG_SUBSYS", "INIT");
  }
  set_nccl_variable("NCCL_DEBUG_FILE", fmt::format("/proc/self/fd/{}", file_.get()));
}

std::string NcclLog::read() {
  std::array<char, 1 << 14> buffer{};
  while (const ssize_t count =
             check_errno(::read(file_.get(), buffer.data(), buffer.size()), "read")) {
    unfinished_.append(buffer.data(), count);
  }
  std::string lines = unfinished_.substr(0, unfinished_.rfind('\n') + 1);
  unfinished_.erase(0, lines.size());
  if (echoes_) {
    static_cast<void>(std::fputs(lines.c_str(), stderr));
  }
  return lines;
}

}  // namespace gpumuster
