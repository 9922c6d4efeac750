#include "self_test.h"

#include <cstdio>
#include <numeric>

#include "names.h"
#include "report.h"

namespace {

using Sizes = std::vector<int>;

// The sizes at which the LRB sort changes its way of working.
constexpr int kLargestBin32 = 15360;
constexpr int kLargestBin64 = 7168;
constexpr int kOverflowTile = 4352;

Sizes around(const Sizes& edges) {
  Sizes sizes;
  for (const int edge : edges) sizes.insert(sizes.end(), {edge - 1, edge, edge + 1});
  return sizes;
}

Sizes bin_edges() {
  Sizes edges = {kLargestBin32, kLargestBin64};
  for (int size = 1; size <= 1 << 14; size *= 2) edges.push_back(size);
  return around(edges);
}

// Every bin has several batches and a partial one, and binning takes several blocks.
Sizes crowded_bins() {
  Sizes sizes;
  for (int round = 0; round < 301; ++round) {
    for (int size = 1; size <= 1 << 13; size *= 2) {
      if (round * size <= 1 << 14) sizes.push_back(size - round % (1 + size / 3));
    }
    sizes.push_back(0);
  }
  return sizes;
}

Sizes every_size_to(int largest) {
  Sizes sizes(largest + 1);
  std::iota(sizes.begin(), sizes.end(), 0);
  return sizes;
}

Names<Sizes> segment_lists() {
  return {
      {"no segments", {}},
      {"only empty segments", Sizes(600, 0)},
      {"empty segments around others", {0, 0, 1, 0, 300, 0, 0, 5000, 0}},
      {"every size to 520", every_size_to(520)},
      {"bin edges", bin_edges()},
      {"crowded bins", crowded_bins()},
      {"one segment that fills the largest 32-bit bin", {kLargestBin32}},
      {"one segment just over the largest 32-bit bin", {kLargestBin32 + 1}},
      {"one segment that fills the largest 64-bit bin", {kLargestBin64}},
      {"one segment just over the largest 64-bit bin", {kLargestBin64 + 1}},
      {"overflow tile edges",
       around({2 * kOverflowTile, 4 * kOverflowTile, 5 * kOverflowTile, 8 * kOverflowTile})},
      {"long and short segments", {3, 200001, 0, 20000, 70, 50000}},
  };
}

std::vector<KeyFormat> key_formats() {
  std::vector<KeyFormat> formats;
  for (const int bits : {32, 64}) {
    for (const bool descending : {false, true}) {
      formats.push_back({bits, descending, KeyPattern::kRandom});
      formats.push_back({bits, descending, KeyPattern::kExtremes});
    }
  }
  return formats;
}

Case make_case(Backend backend) {
  Case test;
  test.backend = backend;
  return test;
}

Case lrb_case(lrb::Overflow overflow, Mode mode) {
  Case test = make_case(Backend::kLrb);
  test.lrb.overflow = overflow;
  test.mode = mode;
  test.count_idle = true;
  return test;
}

Case with_grid(Case test, lrb::Grid grid) {
  test.lrb.tier_grids.fill(grid);
  if (grid.unit == lrb::Grid::Unit::kBlocks) test.lrb.max_overflow_blocks = grid.count;
  return test;
}

std::vector<Case> cases() {
  const Case readback = lrb_case(lrb::Overflow::kReadback, Mode::kDirect);
  const Case device = lrb_case(lrb::Overflow::kDevice, Mode::kDirect);
  return {
      make_case(Backend::kCub),
      make_case(Backend::kRadix),
      readback,
      device,
      lrb_case(lrb::Overflow::kDevice, Mode::kCaptured),
      with_grid(readback, {lrb::Grid::Unit::kBlocks, 1}),
      with_grid(device, {lrb::Grid::Unit::kBlocks, 3}),
      with_grid(device, {lrb::Grid::Unit::kWaves, 1}),
  };
}

// A tier has a block that is not idle exactly when some segment has one of its sizes.
std::optional<std::string> check_idle_blocks(const Dataset& dataset,
                                             const lrb::BlockCounts& counts) {
  const int limits[] = {0, 256, 4096, dataset.format.bits == 32 ? kLargestBin32 : kLargestBin64};
  for (int tier = 0; tier < lrb::kTiers; ++tier) {
    unsigned segments = 0;
    for (int i = 0; i < dataset.num_segments(); ++i) {
      const int size = dataset.offsets[i + 1] - dataset.offsets[i];
      segments += size > limits[tier] && size <= limits[tier + 1];
    }
    const unsigned busy = counts.launched[tier] - counts.idle[tier];
    if (busy > segments || (busy == 0 && segments > 0)) {
      return std::to_string(busy) + " blocks of the " + kTierNames[tier] + " tier were busy with " +
             std::to_string(segments) + " segments";
    }
  }
  return std::nullopt;
}

std::string describe_case(const Dataset& dataset, const Case& test) {
  const KeyFormat& format = dataset.format;
  return dataset.name + ", " + (format.pattern == KeyPattern::kRandom ? "random " : "extreme ") +
         std::to_string(format.bits) + "-bit keys, " + name_of(kDirectionNames, format.descending) +
         ", " + describe_backend(test) + ", " + name_of(kModeNames, test.mode);
}

// A CUDA error may have broken the context, so it ends the self-test.
std::optional<std::string> find_failure(Runner& runner, const Dataset& dataset, const Case& test) {
  try {
    const Result result = runner.run(test);
    if (result.status != Status::kOk)
      return name_of(kStatusNames, result.status) + ": " + result.detail;
    return result.blocks ? check_idle_blocks(dataset, *result.blocks) : std::nullopt;
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(describe_case(dataset, test) + ": " + error.what());
  }
}

}  // namespace

bool run_self_test() {
  int total = 0;
  int failed = 0;
  for (const auto& [name, sizes] : segment_lists()) {
    for (const KeyFormat& format : key_formats()) {
      const Dataset dataset = make_dataset(name, sizes, format);
      Runner runner(dataset);
      for (const Case& test : cases()) {
        ++total;
        if (const auto failure = find_failure(runner, dataset, test)) {
          ++failed;
          std::printf("FAILED %s: %s\n", describe_case(dataset, test).c_str(), failure->c_str());
        }
      }
    }
  }
  std::printf("self-test: %d of %d cases passed\n", total - failed, total);
  return failed == 0;
}
