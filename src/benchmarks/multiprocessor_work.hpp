#pragma once

#include <map>
#include <memory>

#include "kernels/unit_work.hpp"
#include "src/benchmarks/benchmark.hpp"

namespace gpumuster {

/// What else the GPU does between the tasks, to heat it or to shake its voltage.
class TaskSurroundings : public Interface {
 public:
  /// Before that task of a sample, counted from 0.
  virtual void enqueue_before(std::size_t task) = 0;
  virtual void check() = 0;
};

/// A sample gives every unit of every multiprocessor the same task, with new inputs. Their answers
/// and cycles are held against each other, and in the end against the host's answer.
class MultiprocessorWork final : public Workload {
 public:
  MultiprocessorWork(Device& device, std::unique_ptr<units::Runner> runner,
                     std::unique_ptr<TaskSurroundings> surroundings = nullptr);

  void enqueue() override;
  void finish() override { device_.synchronize(); }
  void check() override;
  void check_thoroughly() override;
  /// How many multiprocessors were reached.
  [[nodiscard]] double answer() const override;
  [[nodiscard]] std::string note() const override;
  [[nodiscard]] std::vector<ObservationRow> observations() const override;

 private:
  /// Throws a `WrongResult` that names those whose answer is not the commonest, and gives that one.
  std::uint64_t agreed_answer(units::Unit unit, const std::vector<units::Report>& reports);

  Device& device_;
  std::unique_ptr<units::Runner> runner_;
  std::unique_ptr<TaskSurroundings> surroundings_;
  std::vector<units::Unit> units_;
  std::uint32_t seed_ = 0;
  /// For each unit and multiprocessor. The fewest, since whatever disturbs one only adds cycles.
  std::map<units::Unit, std::map<unsigned, long long>> fewest_cycles_;
  std::vector<ObservationRow> wrong_;
};

/// The case of `sm` that runs so long, with the work that `make` gives.
Case multiprocessor_case(const std::string& variant, double seconds,
                         std::function<std::unique_ptr<Workload>(Device&)> make);

}  // namespace gpumuster
