#include <fstream>

#include "src/device/diagnosis.hpp"
#include "src/device/node_lock.hpp"
#include "src/device/visibility.hpp"
#include "tests/unit/expect.hpp"

namespace gpumuster {
namespace {

TEST(Diagnosis, KnowsTheStartUpErrorsOfRealNodes) {
  for (const auto& [code, cause] : {std::pair{802, "fabric manager"},
                                    {803, "compatibility libcuda"},
                                    {35, "driver is missing"},
                                    {100, "fell off the bus"},
                                    {46, "exclusive-process"},
                                    {226, "contained"},
                                    {805, "MPS"},
                                    {209, "architecture"}}) {
    EXPECT_HAS(with_likely_cause("error", code), cause);
  }
}

TEST(Visibility, HidesOtherGpusWhateverFormTheListHas) {
  EXPECT_EQ(only_visible({.ordinal = 2}, std::nullopt), "CUDA_VISIBLE_DEVICES=2");
  EXPECT_EQ(only_visible({.ordinal = 1}, "3,1,0"), "CUDA_VISIBLE_DEVICES=1");
  EXPECT_EQ(only_visible({.ordinal = 1}, "GPU-aa,MIG-bb"), "CUDA_VISIBLE_DEVICES=MIG-bb");
}

TEST(Visibility, FindsAProcessThatKeepsTheDriverAwake) {
  const TemporaryFolder processes;
  std::filesystem::create_directories(processes.path / "7/fd");
  std::ofstream(processes.path / "7/comm") << "mpirun\n";
  std::ofstream(processes.path / "uptime") << "1";
  std::filesystem::create_symlink("/dev/nvidiactl", processes.path / "7/fd/3");
  EXPECT_EQ(process_using_cuda(processes.path), "");
  std::filesystem::create_symlink("/dev/nvidia-uvm", processes.path / "7/fd/4");
  EXPECT_EQ(process_using_cuda(processes.path), "mpirun");
}

TEST(NodeLock, IsOnesAtATime) {
  {
    const NodeLock first(1);
    EXPECT_TRUE(first.is_ours());
    EXPECT_FALSE(NodeLock(0.02).is_ours());
  }
  EXPECT_TRUE(NodeLock(1).is_ours());
}

}  // namespace

}  // namespace gpumuster
