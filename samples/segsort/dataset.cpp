#include "dataset.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <random>
#include <sstream>
#include <thread>

namespace {

// The standard fixes the output of its engines but not of its distributions, so none is used.
using Random = std::mt19937_64;

std::vector<int> uniform_sizes(int segments, int least, int most) {
  Random random(1);
  std::vector<int> sizes(segments);
  for (int& size : sizes) size = least + static_cast<int>(random() % (most - least + 1));
  return sizes;
}

// A power law, like the degrees of a graph: half as many segments are twice as long.
std::vector<int> power_law_sizes(int segments, int least, int most) {
  constexpr std::uint64_t kScale = std::uint64_t{1} << 32;
  Random random(1);
  std::vector<int> sizes(segments);
  for (int& size : sizes) {
    size =
        static_cast<int>(std::min<std::uint64_t>(most, least * kScale / (1 + random() % kScale)));
  }
  return sizes;
}

template <class Key>
std::vector<Key> make_keys(int count, KeyPattern pattern) {
  constexpr Key kExtremes[] = {0, 1, ~Key{1}, ~Key{0}};
  Random random(2);
  std::vector<Key> keys(count);
  for (Key& key : keys) {
    key = pattern == KeyPattern::kRandom ? static_cast<Key>(random()) : kExtremes[random() % 4];
  }
  return keys;
}

template <class Key>
void sort_on_cpu(std::vector<Key>& keys, const Dataset& dataset) {
  const int segments = dataset.num_segments();
  const int threads = std::clamp<int>(std::thread::hardware_concurrency(), 1, 16);
  const int chunk = 1 + segments / (16 * threads);
  std::atomic<int> next{0};
  const auto work = [&] {
    for (int first; (first = next.fetch_add(chunk)) < segments;) {
      for (int i = first; i < std::min(first + chunk, segments); ++i) {
        const auto begin = keys.begin() + dataset.offsets[i];
        const auto end = keys.begin() + dataset.offsets[i + 1];
        std::sort(begin, end);
        if (dataset.format.descending) std::reverse(begin, end);
      }
    }
  };
  std::vector<std::thread> workers;
  for (int i = 0; i < std::min(threads, segments); ++i) workers.emplace_back(work);
  for (std::thread& worker : workers) worker.join();
}

template <class Key>
std::vector<std::byte> to_bytes(const std::vector<Key>& keys) {
  const auto* bytes = reinterpret_cast<const std::byte*>(keys.data());
  return {bytes, bytes + keys.size() * sizeof(Key)};
}

template <class Key>
void fill_keys(Dataset& dataset) {
  std::vector<Key> keys = make_keys<Key>(dataset.num_keys(), dataset.format.pattern);
  dataset.unsorted = to_bytes(keys);
  sort_on_cpu(keys, dataset);
  dataset.sorted = to_bytes(keys);
}

std::uint64_t key_at(const std::byte* keys, std::size_t index, int bits) {
  std::uint64_t key = 0;
  std::memcpy(&key, keys + index * (bits / 8), bits / 8);  // CUDA hosts are little-endian.
  return key;
}

}  // namespace

std::vector<int> segment_sizes(Workload workload) {
  switch (workload) {
    case Workload::kUniform:
      return uniform_sizes(32768, 1, 256);
    case Workload::kSkewed:
      return power_law_sizes(100000, 4, 15000);
    case Workload::kFew:
      return uniform_sizes(64, 1, 200);
    case Workload::kLarge:
      return uniform_sizes(8, 1 << 18, 3 << 18);
  }
  return {};
}

Dataset make_dataset(std::string name, const std::vector<int>& sizes, KeyFormat format) {
  Dataset dataset{std::move(name), format, std::vector<int>(sizes.size() + 1), {}, {}};
  std::partial_sum(sizes.begin(), sizes.end(), dataset.offsets.begin() + 1);
  if (format.bits == 32) {
    fill_keys<std::uint32_t>(dataset);
  } else {
    fill_keys<std::uint64_t>(dataset);
  }
  return dataset;
}

std::optional<std::string> find_mismatch(const Dataset& dataset, const std::byte* result) {
  const std::vector<std::byte>& sorted = dataset.sorted;
  if (sorted.empty() || std::memcmp(sorted.data(), result, sorted.size()) == 0) return std::nullopt;

  const int bits = dataset.format.bits;
  const auto byte = std::mismatch(sorted.begin(), sorted.end(), result).first - sorted.begin();
  const int index = static_cast<int>(byte / (bits / 8));
  const auto end = std::upper_bound(dataset.offsets.begin(), dataset.offsets.end(), index);
  const auto begin = end - 1;

  std::ostringstream text;
  text << "key " << index - *begin << " of " << *end - *begin << " in segment "
       << begin - dataset.offsets.begin() << " is 0x" << std::hex << key_at(result, index, bits)
       << ", not 0x" << key_at(sorted.data(), index, bits);
  return text.str();
}
