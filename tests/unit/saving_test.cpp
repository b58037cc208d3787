#include <sys/resource.h>

#include <csignal>
#include <fstream>
#include <numeric>
#include <thread>

#include "src/hdf5/handle.hpp"
#include "src/output/output_file.hpp"
#include "src/output/saver.hpp"
#include "tests/unit/expect.hpp"

namespace gpumuster {
namespace {

Record of_one_rank() { return {.ranks = {{}}, .cases = {{}}}; }

TEST(Output, NeverReplacesAFileThatAnotherProcessWrote) {
  const TemporaryFolder folder;
  OutputFile output(folder.path / "r.h5", false);
  output.check_usable();
  std::ofstream(output.path()) << "theirs";
  EXPECT_THROW(output.save(of_one_rank()), std::runtime_error);
  EXPECT_EQ(std::filesystem::file_size(output.path()), 6);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path), {}), 1);
}

TEST(Output, WritesThroughASymbolicLink) {
  const TemporaryFolder folder;
  std::ofstream(folder.path / "real.h5") << "old";
  std::filesystem::create_symlink("real.h5", folder.path / "latest.h5");
  OutputFile(folder.path / "latest.h5", true).save(of_one_rank());
  EXPECT_TRUE(std::filesystem::is_symlink(folder.path / "latest.h5"));
  EXPECT_GT(std::filesystem::file_size(folder.path / "real.h5"), 1000);
}

constexpr int rows_of_a_phase = 20'011;
constexpr int samples_of_a_row = 211;

/// Each row's answer is its number, and so is each sample. One row of each phase has failed.
void add_phase(Record& record) {
  Measured measured{.samples =
                        std::vector<double>(std::size_t{rows_of_a_phase} * samples_of_a_row)};
  std::iota(measured.samples.begin(), measured.samples.end(),
            static_cast<double>(record.spooled.samples.size()));
  for (std::int64_t row = 0; row < rows_of_a_phase; ++row) {
    measured.results.push_back({.status = row == 0 ? Status::failed : Status::ok,
                                .answer = static_cast<double>(std::ssize(record.results) + row),
                                .first_sample = row * samples_of_a_row,
                                .sample_count = samples_of_a_row});
  }
  record.add(std::move(measured));
}

/// Numbers are read as doubles, and words as they are stored.
template <class Cell>
std::vector<Cell> saved_column(const std::filesystem::path& path, const char* name) {
  const hdf5::Handle file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, hdf5::file_access().get()));
  const hdf5::Handle column(H5Dopen2(file.get(), name, H5P_DEFAULT));
  const hdf5::Handle type(H5Dget_type(column.get()));
  std::vector<Cell> cells(
      H5Sget_simple_extent_npoints(hdf5::Handle(H5Dget_space(column.get())).get()) *
      (sizeof(Cell) == 1 ? H5Tget_size(type.get()) : 1));
  hdf5::check(H5Dread(column.get(), sizeof(Cell) == 1 ? type.get() : H5T_NATIVE_DOUBLE, H5S_ALL,
                      H5S_ALL, H5P_DEFAULT, cells.data()));
  return cells;
}

void expect_phases(const std::filesystem::path& path, std::size_t phases) {
  for (const auto& [name, each] :
       {std::pair("results/answer", 1), {"samples/value", samples_of_a_row}}) {
    std::vector<double> counting(phases * rows_of_a_phase * each);
    std::iota(counting.begin(), counting.end(), 0.0);
    EXPECT_TRUE(saved_column<double>(path, name) == counting) << name << " in phase " << phases;
  }
}

double bytes_written_so_far() {
  std::ifstream counters("/proc/self/io");
  std::string name;
  double count = 0;
  while (counters >> name >> count && name != "wchar:") {
  }
  return count;
}

TEST(Output, ALargeSaveAddsOnlyWhatIsNewToTheFileBeforeLast) {
  const TemporaryFolder folder;
  OutputFile output(folder.path / "r.h5", false);
  Record record = of_one_rank();
  for (std::size_t phase = 1; phase <= 4; ++phase) {
    add_phase(record);
    record.ranks[0].gpu_index = static_cast<double>(phase);
    const double before = bytes_written_so_far();
    output.save(record, phase < 4 ? Save::interim : Save::last);
    const double bytes_of_a_phase =
        static_cast<double>(std::filesystem::file_size(output.path())) / static_cast<double>(phase);
    EXPECT_NEAR((bytes_written_so_far() - before) / bytes_of_a_phase, phase == 1 ? 1 : 2, 0.4);
    expect_phases(output.path(), phase);
    EXPECT_EQ(saved_column<double>(output.path(), "ranks/gpu_index").at(0), phase);
  }
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path), {}), 1);
}

TEST(Saver, ASmallFirstSaveDoesNotRuleOutALargeOne) {
  const TemporaryFolder folder;
  Saver saver(OutputFile(folder.path / "r.h5", false));
  Record record = of_one_rank();
  const double first = seconds_of([&] { saver.save_if_cheap(record); });
  std::this_thread::sleep_for(std::chrono::duration<double>(first / 0.029));
  add_phase(record);
  saver.save_if_cheap(record);
  expect_phases(folder.path / "r.h5", 1);

  // That one has used up the share of the time that saving may take.
  add_phase(record);
  saver.save_if_cheap(record);
  expect_phases(folder.path / "r.h5", 1);
}

TEST(Output, AUsersLinkKeepsItsStateAndAnExcuseReachesSavedRows) {
  const TemporaryFolder folder;
  OutputFile output(folder.path / "r.h5", false);
  Record record = of_one_rank();
  for (int phase = 1; phase <= 3; ++phase) {
    add_phase(record);
    output.save(record, Save::interim);
    if (phase == 1) {
      std::filesystem::create_hard_link(output.path(), folder.path / "kept.h5");
    }
  }
  expect_phases(folder.path / "kept.h5", 1);
  record.excuse(0);
  output.save(record);
  EXPECT_STREQ(saved_column<char>(output.path(), "results/status").data(), "skipped");
}

TEST(Output, WhatTheTemporaryFolderCannotTakeIsKeptInMemory) {
  Record record = of_one_rank();
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit small{10'000'000, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &small), 0);
  add_phase(record);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &usual), 0);
  ASSERT_NE(std::signal(SIGXFSZ, handler), SIG_ERR);
  add_phase(record);

  const TemporaryFolder folder;
  write_record(record, folder.path / "r.h5");
  expect_phases(folder.path / "r.h5", 2);
}

}  // namespace
}  // namespace gpumuster
