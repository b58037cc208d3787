#include "tests/fakes/fake_links.hpp"

#include <map>

#include "tests/fakes/fake_device.hpp"
#include "tests/fakes/fake_fabric.hpp"
#include "tests/fakes/shared_memory.hpp"

namespace gpumuster::fakes {
namespace {

template <class Visit>
void for_each_kept(Index count, Index block, Visit visit) {
  for (Index first = 0; first < count; first += block) {
    for (Index index = first; index < first + std::min<Index>(block, kept_words); ++index) {
      visit(index);
    }
  }
}

class FakeLinks final : public LinkDevice {
 public:
  explicit FakeLinks(FakeDevice& device) : stream_{device.uuid, &device.seconds} {}

  void* stream() override { return &stream_; }

  Words allocate(Index count) override {
    const auto memory = std::make_shared<SharedMemory>(count * sizeof(Word));
    const Words words = SharedMemory::map<Word>(memory->name());
    names_[words.get()] = memory->name();
    return {words.get(), [memory, words](Word* /*with them*/) {}};
  }

  void fill(Word* words, Index count, const Payload& payload) override {
    if (has_fault(stream_.uuid, "links", "broken")) {
      throw std::runtime_error("the fake GPU broke");
    }
    // A sample begins.
    *stream_.seconds = 0;
    for_each_kept(count, payload.block, [&](Index index) { words[index] = payload.at(index); });
  }

  Index count_wrong(const Word* words, Index count, const Payload& payload) override {
    Index wrong = 0;
    for_each_kept(count, payload.block,
                  [&](Index index) { wrong += words[index] != payload.at(index) ? 1 : 0; });
    return wrong;
  }

  SharedWords share(const Words& words) override {
    return {stream_.uuid, pack(names_.at(words.get()))};
  }

  Words map(const SharedWords& shared) override {
    const Way way{stream_.uuid, shared.gpu};
    if (way.has("hidden") || way.has("no-p2p")) {
      throw Unsupported("the fake GPU cannot reach its neighbour");
    }
    const Words words = SharedMemory::map<Word>(unpack<std::string>(shared.handle));
    mapped_[words.get()] = {way.bytes_per_second(), way.has("wrong")};
    return {words.get(), [this, words](Word* start) { mapped_.erase(start); }};
  }

  void select() override {}
  Words reach(const Words& words, LinkDevice& owner) override { return map(owner.share(words)); }

  void enqueue_copy(Word* to, const Word* from, Index count, Mover /*mover*/) override {
    if (has_fault(stream_.uuid, "links", "copy-hang")) {
      hang();
    }
    const auto& [rate, corrupts] = std::prev(mapped_.upper_bound(to))->second;
    std::copy_n(from, std::min<Index>(count, kept_words), to);
    to[0] ^= corrupts ? 1U : 0U;
    *stream_.seconds += static_cast<double>(count * sizeof(Word)) / rate;
  }

  bool is_idle() override { return !stream_.progress || stream_.progress(); }

 private:
  FakeStream stream_;
  std::map<const Word*, std::string> names_;
  std::map<const Word*, std::pair<double, bool>> mapped_;
};

}  // namespace

std::unique_ptr<LinkDevice> open_fake_links(Device& device) {
  return std::make_unique<FakeLinks>(dynamic_cast<FakeDevice&>(device));
}

}  // namespace gpumuster::fakes
