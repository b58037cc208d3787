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
  // The next save's time is not predicted. An estimate from a small save is far too high, and
  // would rule out every later save that could correct it.
  if (seconds_saving_ < 0.03 * (now() - began_)) {
    try_to_save(record, Save::interim);
  }
}

}  // namespace gpumuster
