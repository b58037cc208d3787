// The lines of a kernel log as people save it, and what makes a copy unfit to be judged.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace gpumuster {

/// Whether a file that begins so is text, and not packed, binary or UTF-16.
bool is_plain_text(std::string_view start);

class LogText {
 public:
  explicit LogText(std::vector<std::string> host_names);

  /// Gives `read` each whole line that is this host's, without its colours.
  void take(std::string_view bytes, const std::function<void(std::string_view)>& read);

  /// Why its lines cannot be believed. Empty if they can.
  [[nodiscard]] std::string why_unfit() const;
  /// Of its first bytes, or 0 where its lines name their host.
  [[nodiscard]] std::uint64_t fingerprint() const;
  /// How many reports of an Xid begin in its lines, even across a line break.
  [[nodiscard]] std::int64_t xid_mentions() const { return xid_mentions_; }

 private:
  bool is_own(std::string_view line);
  void note(std::string_view line);

  std::vector<std::string> host_names_;
  std::string start_;
  std::string line_;
  bool is_in_colour_code_ = false;
  std::int64_t lines_ = 0;
  std::int64_t lines_with_a_host_ = 0;
  std::int64_t own_lines_with_a_host_ = 0;
  std::vector<double> last_stamp_;
  /// How many more steps between its stamps go forward than back.
  int forward_steps_ = 0;
  std::string unspaced_;
  std::int64_t xid_mentions_ = 0;
};

}  // namespace gpumuster
