// Calls on several streams. Each scenario makes its call five times, and then replays it if it can
// be captured.
#include <thread>

#include "graph.cuh"

constexpr int kTurns = 5;

void repeat(const std::string& name, const Work& work, bool can_be_captured = true) {
  const Work marked_work = [&](cudaStream_t stream) {
    Range range(name);
    work(stream);
  };
  // Each turn has a stream of its own, so that no role can follow from a handle.
  for (int turn = 0; turn < kTurns; ++turn) marked_work(new_stream());
  if (can_be_captured) replay(capture(marked_work), kTurns);
  CHECK(cudaDeviceSynchronize());
}

void fork_and_maybe_join(const std::string& name, bool joins) {
  cudaStream_t side = new_stream();
  const auto work = [=](cudaStream_t stream) {
    launch(stream, kAlpha);
    follow(side, stream);
    launch(side, kBravo);
    launch(stream, kCharlie);
    if (joins) follow(stream, side);
    launch(stream, kDelta);
  };
  repeat(name, work, joins);
}

void forked() { fork_and_maybe_join("sort", true); }

void unjoined() { fork_and_maybe_join("sort", false); }

// The last step follows the first through the two between, and waits only for the third.
void relayed() {
  cudaStream_t first = new_stream(), second = new_stream(), idle = new_stream();
  repeat("relay", [=](cudaStream_t stream) {
    launch(stream, kAlpha);
    follow(first, stream);
    launch(first, kBravo);
    follow(idle, first);
    follow(second, idle);
    launch(second, kCharlie);
    follow(stream, second);
    launch(stream, kDelta);
  });
}

void forgotten_stream() {
  const auto work = [](cudaStream_t stream) {
    launch(stream, kAlpha);
    launch(cudaStreamLegacy, kBravo);
    launch(stream, kCharlie);
  };
  repeat("sort", work, false);
}

// The legacy stream is ordered against each thread's own.
void per_thread() {
  const auto work = [](cudaStream_t) {
    launch(cudaStreamPerThread, kAlpha);
    launch(cudaStreamLegacy, kBravo);
    launch(cudaStreamPerThread, kCharlie);
  };
  std::vector<std::thread> threads;
  for (int i = 0; i < 4; ++i) threads.emplace_back([&] { repeat("step", work, false); });
  for (std::thread& thread : threads) thread.join();
}

void launch_in_range(const char* name, cudaStream_t stream) {
  Range range(name);
  launch(stream, kAlpha);
}

// The main thread orders its work after a worker's, while other threads fork from one shared
// stream.
void hand_over(bool is_event_stale) {
  cudaStream_t produced = new_stream(), consumed = new_stream(), shared = new_stream();
  std::vector<std::thread> peers;
  for (int i = 0; i < 4; ++i) {
    peers.emplace_back([shared, side = new_stream()] {
      for (int turn = 0; turn < 20 * kTurns; ++turn) {
        follow(side, shared);
        launch_in_range("forked", side);
        follow(shared, side);
        launch_in_range("joined", shared);
      }
    });
  }
  if (is_event_stale) follow(consumed, produced);
  std::thread(launch_in_range, "produce", produced).join();
  if (!is_event_stale) follow(consumed, produced);
  launch_in_range("consume", consumed);
  for (std::thread& peer : peers) peer.join();
  CHECK(cudaDeviceSynchronize());
}

void handed_over() { hand_over(false); }

void stale_handover() { hand_over(true); }

// A graph of four calls, of which the second is on a branch.
void branch_and_join(bool joins_in_time) {
  cudaStream_t side = new_stream();
  const Work work = [=](cudaStream_t stream) {
    launch_in_range("split", stream);
    follow(side, stream);
    launch_in_range("left", side);
    launch_in_range("right", stream);
    if (joins_in_time) follow(stream, side);
    launch_in_range("merge", stream);
    if (!joins_in_time) follow(stream, side);
  };
  replay(capture(work), kTurns);
}

void timely_join() { branch_and_join(true); }

void late_join() { branch_and_join(false); }

// One call, between uses that are on its stream or on another.
void queue_uses(bool is_astray) {
  cudaStream_t own = new_stream(), queue = is_astray ? new_stream() : own;
  void *scratch, *managed;
  CHECK(cudaMallocManaged(&managed, 4096));
  CHECK(cudaMallocAsync(&scratch, 4096, queue));
  CHECK(cudaMemPrefetchAsync(managed, 4096, {cudaMemLocationTypeDevice, 0}, 0, queue));
  launch_in_range("work", own);
  CHECK(cudaLaunchHostFunc(queue, [](void*) {}, nullptr));
  CHECK(cudaFreeAsync(scratch, queue));
  CHECK(cudaDeviceSynchronize());
}

void uses_in_line() { queue_uses(false); }

void uses_astray() { queue_uses(true); }

void built_by_hand() {
  Tally::get().prepare();
  cudaGraph_t graph = new_graph();
  cudaGraphNode_t top = add_kernel(graph, {}, kAlpha), barrier;
  const Nodes middle = {add_kernel(graph, {top}, kBravo), add_kernel(graph, {top}, kCharlie)};
  CHECK(cudaGraphAddEmptyNode(&barrier, graph, middle.data(), middle.size()));
  add_kernel(graph, {barrier}, kDelta);
  replay(graph, kTurns);
}

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {SCENARIO(forked), SCENARIO(unjoined), SCENARIO(relayed),
                       SCENARIO(forgotten_stream), SCENARIO(per_thread), SCENARIO(built_by_hand),
                       SCENARIO(handed_over), SCENARIO(stale_handover), SCENARIO(timely_join),
                       SCENARIO(late_join), SCENARIO(uses_in_line), SCENARIO(uses_astray)});
}
