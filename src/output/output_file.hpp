#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "src/output/format.hpp"
#include "src/record/record.hpp"

namespace gpumuster {

enum class Save : std::uint8_t { last, interim };

/// A path that holds either nothing or a whole results file, whenever the program is killed.
class OutputFile {
 public:
  /// Writes nothing yet. `may_replace` holds for the file that is there now, and no later one.
  OutputFile(const std::filesystem::path& path, bool may_replace);

  /// For the rank that saves in place of the one with that `id`. The other cannot undo this one's
  /// save, even if it wakes up in the middle of its own.
  static OutputFile in_place_of(std::uint32_t id, const std::filesystem::path& path);

  /// Throws a `UsageError` if saving is bound to fail or to destroy a file.
  void check_usable() const;

  /// Writes beside the path, syncs and renames. A failure leaves the last good file.
  ///
  /// An interim save of a large record keeps the file that it replaces as a spare. The next save
  /// adds what is new to that one, so the two files take turns at the path.
  void save(const Record& record, Save kind = Save::last);
  /// The same for text, which also replaces what another process has written meanwhile.
  void save_text(const std::string& text);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::uint32_t id() const { return id_; }

 private:
  /// True if it has kept the replaced file at the temporary path.
  bool replace_with(const std::function<void(const std::filesystem::path&)>& write,
                    bool whoever_wrote_it, bool wants_spare);
  [[nodiscard]] std::filesystem::path temporary_path(std::uint32_t id) const;

  std::filesystem::path path_;
  /// Where a symbolic link leads, so that the rename keeps the link.
  std::filesystem::path target_;
  bool may_replace_;
  std::uint32_t id_;
  std::optional<std::uint32_t> replaced_writer_;
  std::optional<ino_t> ours_;
  Written at_path_;
  Written in_spare_;
};

/// "gpumuster-" and the Slurm job's id, or else the time. A number is added if that name is taken.
std::filesystem::path default_output_path();

}  // namespace gpumuster
