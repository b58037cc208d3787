#pragma once

#include <gtest/gtest.h>

#include <string>

#include "src/benchmarks/vector_cases.hpp"

namespace gpumuster {

/// Where that implementation runs. Null if this build or this machine cannot run it.
Device* device_for(Impl impl);

/// A test for each implementation, which skips the ones that cannot run here.
class OnDevice : public ::testing::TestWithParam<Impl> {
 protected:
  void SetUp() override {
    if (device_for(GetParam()) == nullptr) {
      GTEST_SKIP() << "needs a GPU, or a build with this back end";
    }
  }

  static Device& device() { return *device_for(GetParam()); }
};

inline std::string impl_label(const ::testing::TestParamInfo<Impl>& info) {
  std::string name = name_of(info.param);
  std::erase(name, '-');
  return name;
}

}  // namespace gpumuster
