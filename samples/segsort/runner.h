// Runs one backend on one dataset: set-up, the timed calls, and the check against the CPU's result.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backends.h"
#include "cuda_support.h"
#include "dataset.h"
#include "lrb/lrb.h"

enum class Backend { kCub, kRadix, kLrb };
enum class Mode { kDirect, kCaptured };
enum class Status { kOk, kWrongResult, kCaptureFailed };

struct Case {
  Backend backend = Backend::kLrb;
  Mode mode = Mode::kDirect;
  lrb::Options lrb;
  int repeat = 1;
  bool wait_between_calls = true;
  bool count_idle = false;
};

struct Result {
  Status status = Status::kOk;
  std::string detail;
  // The time of one call, measured at each wait: between two events on the GPU, and on the host.
  std::vector<double> gpu_us;
  std::vector<double> host_us;
  std::optional<lrb::BlockCounts> blocks;
};

class Runner {
 public:
  explicit Runner(const Dataset& dataset);

  // Throws on a CUDA error, other than a capture that fails.
  Result run(const Case& test);

 private:
  void set_up(const Case& test);
  cudaError_t sort(const Case& test, void* temp);
  cudaError_t sort_repeatedly(const Case& test, int calls);
  void run_direct(const Case& test, Result& result);
  void run_captured(const Case& test, Result& result);
  template <class Submit>
  void time(const Case& test, Result& result, Submit submit);
  lrb::BlockCounts count_blocks(Case test);
  std::optional<std::string> verify();

  const Dataset& dataset_;
  Stream stream_ = make_stream();
  Event start_ = make_event();
  Event stop_ = make_event();
  DeviceMemory in_;
  DeviceMemory out_;
  DeviceMemory offsets_;
  DeviceMemory temp_;
  std::size_t temp_bytes_ = 0;
  std::vector<std::byte> host_out_;
};
