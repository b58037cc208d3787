#include "src/output/output_file.hpp"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <sys/stat.h>

#include <cstdio>
#include <fstream>
#include <random>
#include <utility>

#include "src/base/descriptor.hpp"
#include "src/base/errors.hpp"
#include "src/base/variables.hpp"

namespace gpumuster {
namespace {

namespace fs = std::filesystem;

std::optional<ino_t> inode_of(const fs::path& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? std::optional(status.st_ino) : std::nullopt;
}

Descriptor open_or_create(const fs::path& path) {
  return Descriptor(
      check_errno(open(path.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666), "open"));
}

}  // namespace

OutputFile::OutputFile(const fs::path& path, bool may_replace)
    : path_(path), may_replace_(may_replace), id_(std::random_device()()) {
  std::error_code unreachable;
  target_ = fs::weakly_canonical(path, unreachable);
  if (unreachable) {
    target_ = path;  // check_usable() gives the reason.
  }
  ours_ = may_replace ? inode_of(target_) : std::nullopt;
}

OutputFile OutputFile::in_place_of(std::uint32_t id, const fs::path& path) {
  OutputFile file(path, true);
  file.replaced_writer_ = id;
  return file;
}

fs::path OutputFile::temporary_path(std::uint32_t id) const {
  return target_.parent_path() / fmt::format(".gpumuster-{:08x}.partial", id);
}

void OutputFile::check_usable() const {
  std::error_code error;
  const fs::file_status status = fs::status(target_, error);
  if (!target_.has_filename() || (fs::exists(status) && !fs::is_regular_file(status))) {
    refuse("the output path {} is not a regular file; give -o a file's name", path_.string());
  }
  if (fs::exists(status) && !may_replace_) {
    refuse("{} exists; choose another name with -o, or replace it with --force", path_.string());
  }
  try {
    if (!fs::status_known(status)) {
      throw std::system_error(error);
    }
    const fs::path trial = temporary_path(id_);
    open_or_create(trial);
    fs::remove(trial);
  } catch (const std::system_error& failure) {
    refuse("cannot write {}: {}; give -o a path in a folder that exists and is writable",
           path_.string(), failure.code().message());
  }
}

void OutputFile::save(const Record& record, Save kind) {
  Written written = std::exchange(in_spare_, {});
  // A second name for the spare is one that a user has made, to keep that state.
  std::error_code gone;
  if (!written.is_worth_updating(record) || fs::hard_link_count(temporary_path(id_), gone) != 1) {
    written = {};
    fs::remove(temporary_path(id_), gone);
  }
  const bool has_spare = replace_with(
      [&](const fs::path& temporary) { written = write_record(record, temporary, written); },
      replaced_writer_.has_value(), kind == Save::interim && at_path_.is_worth_updating(record));
  in_spare_ = has_spare ? at_path_ : Written{};
  at_path_ = written;
}

void OutputFile::save_text(const std::string& text) {
  replace_with(
      [&](const fs::path& temporary) {
        std::ofstream file(temporary);
        check_errno((file << text).flush() ? 0 : -1, "write");
      },
      true, false);
}

bool OutputFile::replace_with(const std::function<void(const fs::path&)>& write,
                              bool whoever_wrote_it, bool wants_spare) {
  const fs::path temporary = temporary_path(id_);
  const fs::path replaced = temporary_path(~id_);
  try {
    if (replaced_writer_) {
      fs::remove(temporary_path(*replaced_writer_));
      fs::remove(temporary_path(~*replaced_writer_));
    }
    const Descriptor file = open_or_create(temporary);
    write(temporary);
    check_errno(fsync(file.get()), "fsync");
    const auto found = inode_of(target_);
    if (found && found != ours_ && !whoever_wrote_it) {
      throw std::runtime_error("another process has written that file meanwhile");
    }
    const bool is_linked =
        wants_spare && found == ours_ && link(target_.c_str(), replaced.c_str()) == 0;
    fs::rename(temporary, target_);
    ours_ = inode_of(target_);
    return is_linked && std::rename(replaced.c_str(), temporary.c_str()) == 0;
  } catch (const std::exception& failure) {
    // HDF5 may keep the file open after a failure, and with it the space.
    std::error_code already_gone;
    fs::resize_file(temporary, 0, already_gone);
    fs::remove(temporary, already_gone);
    fs::remove(replaced, already_gone);
    throw std::runtime_error(fmt::format("cannot write {}: {}", path_.string(), failure.what()));
  }
}

fs::path default_output_path() {
  const auto job = variable("SLURM_JOB_ID");
  const std::string stem =
      "gpumuster-" +
      job.value_or(fmt::format("{:%Y%m%dT%H%M%SZ}", fmt::gmtime(std::time(nullptr))));
  fs::path path = stem + ".h5";
  for (int run = 2; inode_of(path); ++run) {
    path = fmt::format("{}-{}.h5", stem, run);
  }
  return path;
}

}  // namespace gpumuster
