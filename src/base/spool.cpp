#include "src/base/spool.hpp"

#include <fcntl.h>

#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "src/base/errors.hpp"

namespace gpumuster {
namespace {

void check_whole(ssize_t count, std::size_t wanted, const char* call) {
  if (static_cast<std::size_t>(check_errno(count, call)) != wanted) {
    throw std::system_error(std::make_error_code(std::errc::io_error), call);
  }
}

}  // namespace

void Spool::put(Bytes bytes) {
  Piece piece{end_, bytes.size(), {}};
  try {
    write_at_end(bytes);
  } catch (const std::system_error&) {
    piece.in_memory = std::move(bytes);
  }
  pieces_.push_back(std::move(piece));
}

void Spool::write_at_end(const Bytes& bytes) {
  const std::filesystem::path folder = std::filesystem::temp_directory_path();
  // The node's other programs need that folder too.
  if (const auto room = std::filesystem::space(folder);
      room.available < bytes.size() + room.capacity / 20) {
    throw std::system_error(std::make_error_code(std::errc::no_space_on_device));
  }
  if (file_.get() < 0) {
    std::string name = folder / "gpumuster-XXXXXX";
    file_ = Descriptor(check_errno(mkostemp(name.data(), O_CLOEXEC), "mkostemp"));
    std::filesystem::remove(name);
  }
  check_whole(pwrite(file_.get(), bytes.data(), bytes.size(), end_), bytes.size(), "pwrite");
  end_ += std::ssize(bytes);
}

Bytes Spool::get(std::size_t piece) const {
  const auto& [offset, size, in_memory] = pieces_.at(piece);
  if (in_memory.size() == size) {
    return in_memory;
  }
  Bytes bytes(size);
  check_whole(pread(file_.get(), bytes.data(), size, offset), size, "reading back from TMPDIR");
  return bytes;
}

}  // namespace gpumuster
