#pragma once

#include <memory>
#include <optional>

#include "src/benchmarks/vector_cases.hpp"

namespace gpumuster {

/// Each rank scans its part. MPI_Exscan then gives it the sum before that part, which it adds.
template <class T>
class ScanWork final : public Workload {
 public:
  ScanWork(Device& device, const VectorShape& shape);

  void enqueue() override { kernel_->enqueue(input_->data(), output_->data()); }
  void finish() override;
  void check() override;
  void check_thoroughly() override;
  [[nodiscard]] double answer() const override { return last_; }

  [[nodiscard]] Vector<T>& output() const { return *output_; }

  void join(const Communicator& team) override;
  void combine(const Communicator& team) override;
  void apply() override { output_->add_to_all(before_); }
  void check_combined() override;

 private:
  [[nodiscard]] Slice slice(Values values) const { return {{values, 0}, shape_.first}; }

  Device& device_;
  VectorShape shape_;
  std::unique_ptr<Vector<T>> input_;
  std::unique_ptr<Vector<T>> output_;
  std::unique_ptr<Scan<T>> kernel_;
  double right_;
  double tolerance_;
  double last_ = 0;
  std::optional<std::uint64_t> first_fingerprint_;
  double before_ = 0;
  double right_before_ = 0;
  double team_tolerance_ = 0;
  bool steps_checked_ = false;
};

}  // namespace gpumuster
