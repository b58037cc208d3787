#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <string>

#include "kernels/operations.hpp"
#include "src/base/errors.hpp"

namespace gpumuster {

#define EXPECT_HAS(text, part) EXPECT_PRED_FORMAT2(::testing::IsSubstring, part, text)

/// The message with which `work` is refused.
template <class Work>
std::string refusal_of(Work work) {
  try {
    work();
  } catch (const UsageError& error) {
    return error.what();
  }
  return "it was not refused";
}

class TemporaryFolder final : public Interface {
 public:
  TemporaryFolder() {
    std::string name = ::testing::TempDir() + "gpumuster-test-XXXXXX";
    check_errno(mkdtemp(name.data()) == nullptr ? -1 : 0, "mkdtemp");
    path = name;
  }
  ~TemporaryFolder() override {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  std::filesystem::path path;
};

}  // namespace gpumuster
