#include "src/output/saver.hpp"

#include "src/base/streams.hpp"

namespace gpumuster {

void Saver::save(const Record& record, Save kind) {
  if (file_) {
    seconds_saving_ += seconds_of([&] { file_->save(record, kind); });
  }
}

bool Saver::try_to_save(const Record& record, Save kind) {
  const double start = now();
  try {
    save(record, kind);
    last_failure_.clear();
    return true;
  } catch (const std::exception& error) {
    seconds_saving_ += now() - start;
    if (std::exchange(last_failure_, error.what()) != error.what()) {
      complain(last_failure_ +
               "; the last good file is kept. Free some space, or give -o another folder");
    }
    return false;
  }
}

void Saver::save_if_cheap(const Record& record) {
  // A save of many samples takes long, so the next one's time is counted in advance.
  constexpr double fixed_cost_in_samples = 1e5;
  const double size =
      fixed_cost_in_samples + static_cast<double>(file_ ? file_->samples_to_save(record) : 0);
  if (seconds_saving_ + size * seconds_per_sample_ < 0.03 * (now() - began_)) {
    seconds_per_sample_ = seconds_of([&] { try_to_save(record, Save::interim); }) / size;
  }
}

}  // namespace gpumuster
