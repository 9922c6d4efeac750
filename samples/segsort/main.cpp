// Compares CUB's segmented sorts with a sort by logarithmic radix binning. See `segsort --help`.

#include <cstdio>
#include <cstdlib>

#include "names.h"
#include "options.h"
#include "report.h"
#include "self_test.h"

static bool run_workloads(const Options& options) {
  bool all_correct = true;
  for (const Workload workload : options.workloads) {
    const Dataset dataset =
        make_dataset(name_of(kWorkloadNames, workload), segment_sizes(workload), options.format);
    Runner runner(dataset);
    for (const Case& test : options.cases) {
      const Result result = runner.run(test);
      (options.json ? print_json : print_text)(dataset, test, result);
      all_correct &= result.status != Status::kWrongResult;
    }
  }
  return all_correct;
}

int main(int argc, char** argv) {
  try {
    const Options options = parse_options({argv + 1, argv + argc});
    if (options.help) {
      std::fputs(kUsage, stdout);
      return EXIT_SUCCESS;
    }
    check(cudaSetDevice(0), "no usable GPU");
    const bool ok = options.self_test ? run_self_test() : run_workloads(options);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
  } catch (const UsageError& error) {
    std::fprintf(stderr, "segsort: %s\nTry 'segsort --help'.\n", error.what());
    return 2;
  } catch (const std::exception& error) {
    std::fflush(stdout);
    std::fprintf(stderr, "segsort: %s\n", error.what());
    return EXIT_FAILURE;
  }
}
