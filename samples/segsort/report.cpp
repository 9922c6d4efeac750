#include "report.h"

#include <algorithm>
#include <cstdio>

#include "names.h"

namespace {

// By nearest rank, so it is always a time that was measured.
double percentile(std::vector<double> values, int percent) {
  std::sort(values.begin(), values.end());
  const std::size_t rank = (values.size() * percent + 99) / 100;
  return values[std::max<std::size_t>(rank, 1) - 1];
}

void print_json_times(const char* key, const std::vector<double>& times) {
  if (times.empty()) {
    std::printf(R"(, "%s": null)", key);
    return;
  }
  std::printf(R"(, "%s": {"min": %.2f, "median": %.2f, "p95": %.2f})", key, percentile(times, 0),
              percentile(times, 50), percentile(times, 95));
}

void print_json_lrb(const Case& test, const Result& result) {
  std::printf(R"(, "overflow": "%s", "tiers": {)",
              name_of(kOverflowNames, test.lrb.overflow).c_str());
  for (int tier = 0; tier < lrb::kTiers; ++tier) {
    std::printf(R"(%s"%s": {"grid": "%s")", tier == 0 ? "" : ", ", kTierNames[tier],
                name_of(test.lrb.tier_grids[tier]).c_str());
    if (result.blocks) {
      std::printf(R"(, "blocks": %u, "idle": %u)", result.blocks->launched[tier],
                  result.blocks->idle[tier]);
    }
    std::printf("}");
  }
  std::printf("}");
}

}  // namespace

std::string describe_backend(const Case& test) {
  std::string text = name_of(kBackendNames, test.backend);
  if (test.backend != Backend::kLrb) return text;

  text += " " + name_of(kOverflowNames, test.lrb.overflow);
  for (int tier = 0; tier < lrb::kTiers; ++tier) {
    const std::string grid = name_of(test.lrb.tier_grids[tier]);
    if (grid != name_of(lrb::Options{}.tier_grids[tier])) {
      text += std::string(" ") + kTierNames[tier] + "=" + grid;
    }
  }
  return text;
}

void print_text(const Dataset& dataset, const Case& test, const Result& result) {
  std::printf("%-8s %-13s %-9s", dataset.name.c_str(), describe_backend(test).c_str(),
              name_of(kModeNames, test.mode).c_str());
  if (result.status != Status::kOk) {
    const char* what = result.status == Status::kCaptureFailed ? "capture failed" : "WRONG RESULT";
    std::printf("%s: %s\n", what, result.detail.c_str());
    return;
  }
  std::printf("ok  GPU %8.1f µs  host %7.1f µs", percentile(result.gpu_us, 50),
              percentile(result.host_us, 50));
  for (int tier = 0; result.blocks && tier < lrb::kTiers; ++tier) {
    std::printf("%s %s %u/%u", tier == 0 ? "  idle blocks:" : ",", kTierNames[tier],
                result.blocks->idle[tier], result.blocks->launched[tier]);
  }
  std::printf("\n");
}

// Every string here is this program's own or a CUDA error text, and needs no escaping.
void print_json(const Dataset& dataset, const Case& test, const Result& result) {
  std::printf(R"({"workload": "%s", "segments": %d, "keys": %d, "bits": %d, "direction": "%s")",
              dataset.name.c_str(), dataset.num_segments(), dataset.num_keys(), dataset.format.bits,
              name_of(kDirectionNames, dataset.format.descending).c_str());
  std::printf(R"(, "backend": "%s", "mode": "%s", "calls": %d, "status": "%s", "detail": "%s")",
              name_of(kBackendNames, test.backend).c_str(), name_of(kModeNames, test.mode).c_str(),
              test.repeat, name_of(kStatusNames, result.status).c_str(), result.detail.c_str());
  if (test.backend == Backend::kLrb) print_json_lrb(test, result);
  print_json_times("gpu_us", result.gpu_us);
  print_json_times("host_us", result.host_us);
  std::printf("}\n");
}
