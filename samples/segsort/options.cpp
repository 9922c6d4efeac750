#include "options.h"

#include <charconv>

#include "names.h"

const char kUsage[] =
    R"(Sorts segments with CUB or with logarithmic radix binning (LRB), checks each result against a CPU
sort, and prints times. The LRB sort is this sample's own: it is not NVIDIA's backend.

usage: segsort [OPTION…]

  --backend LIST     cub (DeviceSegmentedSort), radix (DeviceSegmentedRadixSort), lrb   [all]
  --workload LIST    uniform   32,768 segments of 1 to 256 keys                         [all]
                     skewed    100,000 segments of 4 to 15,000 keys, by a power law
                     few       64 segments of 1 to 200 keys
                     large     8 segments of 262,144 to 786,432 keys
  --mode LIST        direct, captured, both                                             [direct]
  --bits N           32 or 64                                                           [32]
  --direction WORD   ascending or descending                                            [ascending]
  --repeat N         calls of each case, up to 100,000; there is no extra warm-up call  [10]
  --no-wait          make the calls back to back, or capture them all in one graph
  --json             print one JSON object a line
  --self-test        run the edge cases instead

LRB only:
  --overflow LIST    how to find segments too long for a block: readback, device        [readback]
  --warp-grid LIST   grid of the warp tier                                              [sm:128]
  --small-grid LIST  grid of the small-block tier                                       [sm:128]
  --large-grid LIST  grid of the large-block tier                                       [sm:2]
  --count-idle       count the blocks that find no work, in one more call

A LIST is comma-separated, and every combination runs. A grid is sm:N (N blocks for each SM),
waves:N (N times the blocks that the GPU holds at once) or blocks:N, with N up to 100,000.

Exit status: 1 for a wrong result or a CUDA error, 2 for bad usage, else 0. A capture that fails
is reported, and is no error.
)";

namespace {

constexpr int kMaxCount = 100000;

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts(1);
  for (const char c : text) {
    if (c == separator) {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  return parts;
}

template <class Value>
Value parse_word(const Names<Value>& names, const std::string& word) {
  std::string choices;
  for (const auto& [name, value] : names) {
    if (name == word) return value;
    choices += (choices.empty() ? "" : ", ") + name;
  }
  throw UsageError("'" + word + "' is not one of " + choices);
}

template <class Value>
std::vector<Value> parse_words(const Names<Value>& names, const std::string& list) {
  std::vector<Value> values;
  if (list == "all" || (list == "both" && names.size() == 2)) {
    for (const auto& named : names) values.push_back(named.second);
  } else {
    for (const std::string& word : split(list, ',')) values.push_back(parse_word(names, word));
  }
  return values;
}

int parse_count(const std::string& text) {
  int count = 0;
  const char* const end = text.data() + text.size();
  if (std::from_chars(text.data(), end, count).ptr != end || count < 1 || count > kMaxCount) {
    throw UsageError("'" + text + "' is not a number from 1 to " + std::to_string(kMaxCount));
  }
  return count;
}

std::vector<lrb::Grid> parse_grids(const std::string& list) {
  std::vector<lrb::Grid> grids;
  for (const std::string& grid : split(list, ',')) {
    const std::vector<std::string> parts = split(grid, ':');
    if (parts.size() != 2) throw UsageError("'" + grid + "' is not sm:N, waves:N or blocks:N");
    grids.push_back({parse_word(kGridUnitNames, parts[0]), parse_count(parts[1])});
  }
  return grids;
}

// The lists whose combinations are the cases.
struct Choices {
  std::vector<Backend> backends = parse_words(kBackendNames, "all");
  std::vector<Mode> modes = {Mode::kDirect};
  std::vector<lrb::Overflow> overflows = {lrb::Overflow::kReadback};
  std::vector<lrb::Grid> grids[lrb::kTiers];  // Empty for the default.
  Case common;
};

template <class Value, class Set>
void multiply(std::vector<Case>& cases, const std::vector<Value>& values, Set set) {
  if (values.empty()) return;
  std::vector<Case> product;
  for (Case test : cases) {
    for (const Value& value : values) {
      set(test, value);
      product.push_back(test);
    }
  }
  cases = std::move(product);
}

std::vector<Case> combine(const Choices& choices) {
  std::vector<Case> all;
  for (const Backend backend : choices.backends) {
    std::vector<Case> cases = {choices.common};
    cases.front().backend = backend;
    if (backend == Backend::kLrb) {
      multiply(cases, choices.overflows, [](Case& test, auto value) { test.lrb.overflow = value; });
      for (int tier = 0; tier < lrb::kTiers; ++tier) {
        multiply(cases, choices.grids[tier],
                 [&](Case& test, auto grid) { test.lrb.tier_grids[tier] = grid; });
      }
    }
    multiply(cases, choices.modes, [](Case& test, Mode mode) { test.mode = mode; });
    all.insert(all.end(), cases.begin(), cases.end());
  }
  return all;
}

// `value` takes the next argument.
template <class NextValue>
void parse_option(const std::string& flag, NextValue value, Options& options, Choices& choices) {
  if (flag == "--help" || flag == "-h") {
    options.help = true;
  } else if (flag == "--self-test") {
    options.self_test = true;
  } else if (flag == "--json") {
    options.json = true;
  } else if (flag == "--workload") {
    options.workloads = parse_words(kWorkloadNames, value());
  } else if (flag == "--bits") {
    options.format.bits = parse_word(kBitsNames, value());
  } else if (flag == "--direction") {
    options.format.descending = parse_word(kDirectionNames, value());
  } else if (flag == "--backend") {
    choices.backends = parse_words(kBackendNames, value());
  } else if (flag == "--mode") {
    choices.modes = parse_words(kModeNames, value());
  } else if (flag == "--overflow") {
    choices.overflows = parse_words(kOverflowNames, value());
  } else if (flag == "--warp-grid") {
    choices.grids[lrb::kWarpTier] = parse_grids(value());
  } else if (flag == "--small-grid") {
    choices.grids[lrb::kSmallTier] = parse_grids(value());
  } else if (flag == "--large-grid") {
    choices.grids[lrb::kLargeTier] = parse_grids(value());
  } else if (flag == "--repeat") {
    choices.common.repeat = parse_count(value());
  } else if (flag == "--no-wait") {
    choices.common.wait_between_calls = false;
  } else if (flag == "--count-idle") {
    choices.common.count_idle = true;
  } else {
    throw UsageError("no such option");
  }
}

}  // namespace

Options parse_options(const std::vector<std::string>& arguments) {
  Options options;
  options.workloads = parse_words(kWorkloadNames, "all");
  Choices choices;
  choices.common.repeat = 10;

  for (auto next = arguments.begin(); next != arguments.end();) {
    const std::string& flag = *next++;
    const auto value = [&] {
      if (next == arguments.end()) throw UsageError("needs a value");
      return *next++;
    };
    try {
      parse_option(flag, value, options, choices);
    } catch (const UsageError& error) {
      throw UsageError(flag + ": " + error.what());
    }
  }
  options.cases = combine(choices);
  return options;
}
