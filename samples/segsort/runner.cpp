#include "runner.h"

#include <chrono>

#include "nvtx_range.h"

namespace {

// The output and the temporary storage start as this, so that no run passes on what the one before
// left there. Some more of it follows the output, to catch writes past the end.
constexpr unsigned char kFill = 0xA5;
constexpr std::size_t kGuardBytes = 4096;

template <class Key>
cudaError_t run_lrb(void* temp, std::size_t& temp_bytes, const SortInput& input,
                    const lrb::Options& options) {
  return lrb::sort_keys(temp, temp_bytes, static_cast<const Key*>(input.in),
                        static_cast<Key*>(input.out), input.num_keys, input.num_segments,
                        input.offsets, input.descending, options, input.stream);
}

template <class T>
DeviceMemory upload(const std::vector<T>& values, cudaStream_t stream) {
  const std::size_t bytes = values.size() * sizeof(T);
  DeviceMemory memory = make_device_memory(bytes);
  if (bytes > 0) {
    CUDA_CHECK(cudaMemcpyAsync(memory.get(), values.data(), bytes, cudaMemcpyHostToDevice, stream));
  }
  return memory;
}

int calls_per_wait(const Case& test) { return test.wait_between_calls ? 1 : test.repeat; }

}  // namespace

Runner::Runner(const Dataset& dataset)
    : dataset_(dataset), host_out_(dataset.sorted.size() + kGuardBytes) {
  const NvtxRange range("setup");
  in_ = upload(dataset.unsorted, stream_.get());
  offsets_ = upload(dataset.offsets, stream_.get());
  out_ = make_device_memory(host_out_.size());
  CUDA_CHECK(cudaStreamSynchronize(stream_.get()));
}

Result Runner::run(const Case& test) {
  Result result;
  set_up(test);
  if (test.mode == Mode::kDirect) {
    run_direct(test, result);
  } else {
    run_captured(test, result);
  }
  if (result.status != Status::kOk) return result;

  if (const auto mismatch = verify()) {
    result.status = Status::kWrongResult;
    result.detail = *mismatch;
  } else if (test.count_idle && test.backend == Backend::kLrb) {
    result.blocks = count_blocks(test);
  }
  return result;
}

void Runner::set_up(const Case& test) {
  const NvtxRange range("setup");
  check(sort(test, nullptr), "asking for the size of temporary storage");
  temp_ = make_device_memory(temp_bytes_);
  CUDA_CHECK(cudaMemsetAsync(temp_.get(), kFill, temp_bytes_, stream_.get()));
  CUDA_CHECK(cudaMemsetAsync(out_.get(), kFill, host_out_.size(), stream_.get()));
  CUDA_CHECK(cudaStreamSynchronize(stream_.get()));
}

cudaError_t Runner::sort(const Case& test, void* temp) {
  const SortInput input{in_.get(),
                        out_.get(),
                        static_cast<const int*>(offsets_.get()),
                        dataset_.num_keys(),
                        dataset_.num_segments(),
                        dataset_.format.bits,
                        dataset_.format.descending,
                        stream_.get()};
  switch (test.backend) {
    case Backend::kCub:
      return run_segmented_sort(temp, temp_bytes_, input);
    case Backend::kRadix:
      return run_segmented_radix_sort(temp, temp_bytes_, input);
    case Backend::kLrb:
      return input.key_bits == 32 ? run_lrb<std::uint32_t>(temp, temp_bytes_, input, test.lrb)
                                  : run_lrb<std::uint64_t>(temp, temp_bytes_, input, test.lrb);
  }
  return cudaErrorInvalidValue;
}

// The workload's range holds the calls and nothing else, so any host wait in it is the backend's.
cudaError_t Runner::sort_repeatedly(const Case& test, int calls) {
  const NvtxRange range(dataset_.name.c_str());
  cudaError_t error = cudaSuccess;
  for (int i = 0; i < calls && error == cudaSuccess; ++i) error = sort(test, temp_.get());
  return error;
}

template <class Submit>
void Runner::time(const Case& test, Result& result, Submit submit) {
  using Clock = std::chrono::steady_clock;
  const int calls = calls_per_wait(test);
  for (int done = 0; done < test.repeat; done += calls) {
    CUDA_CHECK(cudaEventRecord(start_.get(), stream_.get()));
    const Clock::time_point before = Clock::now();
    submit();
    const std::chrono::duration<double, std::micro> host_time = Clock::now() - before;
    CUDA_CHECK(cudaEventRecord(stop_.get(), stream_.get()));
    CUDA_CHECK(cudaEventSynchronize(stop_.get()));

    float gpu_ms = 0;
    CUDA_CHECK(cudaEventElapsedTime(&gpu_ms, start_.get(), stop_.get()));
    result.gpu_us.push_back(1000.0 * gpu_ms / calls);
    result.host_us.push_back(host_time.count() / calls);
  }
}

void Runner::run_direct(const Case& test, Result& result) {
  time(test, result, [&] { check(sort_repeatedly(test, calls_per_wait(test)), "sorting"); });
}

void Runner::run_captured(const Case& test, Result& result) {
  CUDA_CHECK(cudaStreamBeginCapture(stream_.get(), cudaStreamCaptureModeGlobal));
  const cudaError_t sort_error = sort_repeatedly(test, calls_per_wait(test));
  // Ending a broken capture fails too, but is what makes the stream usable again.
  cudaGraph_t captured = nullptr;
  const cudaError_t end_error = cudaStreamEndCapture(stream_.get(), &captured);
  const Graph graph(end_error == cudaSuccess ? captured : nullptr);
  if (sort_error != cudaSuccess || end_error != cudaSuccess) {
    cudaGetLastError();  // Or the next launch would be blamed for it.
    result.status = Status::kCaptureFailed;
    result.detail = describe(sort_error != cudaSuccess ? sort_error : end_error);
    return;
  }

  cudaGraphExec_t instantiated = nullptr;
  CUDA_CHECK(cudaGraphInstantiateWithFlags(&instantiated, graph.get(), 0));
  const GraphExec executable(instantiated);
  time(test, result, [&] {
    const NvtxRange range(dataset_.name.c_str());
    CUDA_CHECK(cudaGraphLaunch(executable.get(), stream_.get()));
  });
}

// A call of its own, because counting would distort the timed ones.
lrb::BlockCounts Runner::count_blocks(Case test) {
  const NvtxRange range("count idle blocks");
  lrb::BlockCounts counts{};
  const DeviceMemory memory = make_device_memory(sizeof(counts));
  test.lrb.block_counts = static_cast<lrb::BlockCounts*>(memory.get());
  CUDA_CHECK(cudaMemsetAsync(memory.get(), 0, sizeof(counts), stream_.get()));
  check(sort(test, temp_.get()), "sorting");
  CUDA_CHECK(cudaMemcpyAsync(&counts, memory.get(), sizeof(counts), cudaMemcpyDeviceToHost,
                             stream_.get()));
  CUDA_CHECK(cudaStreamSynchronize(stream_.get()));
  return counts;
}

std::optional<std::string> Runner::verify() {
  const NvtxRange range("verify");
  CUDA_CHECK(cudaMemcpyAsync(host_out_.data(), out_.get(), host_out_.size(), cudaMemcpyDeviceToHost,
                             stream_.get()));
  CUDA_CHECK(cudaStreamSynchronize(stream_.get()));

  const auto untouched = [](std::byte byte) { return byte == std::byte{kFill}; };
  if (!std::all_of(host_out_.end() - kGuardBytes, host_out_.end(), untouched)) {
    return "memory after the output was overwritten";
  }
  return find_mismatch(dataset_, host_out_.data());
}
