// A workload is written once, against a `Queue`, which either runs it on a stream or records it as a graph.
#pragma once
#include <algorithm>
#include <functional>
#include <memory>

#include "device.cuh"
#include "runtime.cuh"

// Starts one launch of a workload on the main stream.
using Launch = std::function<void()>;

struct Tuning {
  int threads = 256;
  // Whether element kernels get only as many blocks as run at once.
  bool one_wave = false;
  Edge edge = Edge::Plain;
  // How many parallel branches independent work is spread over.
  int lanes = 1;
};

inline int one_wave(int threads) {
  static const int per_processor = attribute(cudaDevAttrMaxThreadsPerMultiProcessor);
  return processors() * (per_processor / threads);
}

// A kernel's decision: for a conditional node, or else for the host, which reads it from pinned memory.
struct Condition {
  cudaGraphConditionalHandle handle;
  volatile bool* flag;

  __device__ void set(bool value) const {
    if (flag) {
      *flag = value;
    } else {
      cudaGraphSetConditional(handle, value);
    }
  }

  static Condition for_host() {
    static bool* flag = nullptr;
    if (!flag) CHECK(cudaMallocHost(&flag, sizeof *flag));
    return {0, flag};
  }
  bool await() const {
    synchronize();
    return *flag;
  }
};

class Queue {
 public:
  using Work = std::function<void(Queue&)>;
  const cudaStream_t stream;
  const Tuning tuning;

  static Launch on_stream(Tuning tuning, Work work) {
    return [=] {
      Queue queue(main_stream(), tuning, false);
      work(queue);
    };
  }

  static Launch as_graph(Tuning tuning, Work work) {
    Queue queue(main_stream(), tuning, true);
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CHECK(cudaStreamBeginCapture(queue.stream, cudaStreamCaptureModeRelaxed));
    work(queue);
    CHECK(cudaStreamEndCapture(queue.stream, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph, 0));
    const std::shared_ptr<CUgraphExec_st> owned(executable, [graph](cudaGraphExec_t executable) {
      cudaGraphExecDestroy(executable);
      cudaGraphDestroy(graph);
    });
    return [owned] { CHECK(cudaGraphLaunch(owned.get(), main_stream())); };
  }

  template <class... P, class... A>
  void elements(void (*kernel)(P...), int n, A... arguments) {
    const int blocks = blocks_for(n, tuning.threads);
    launch(kernel, tuning.one_wave ? std::min(blocks, one_wave(tuning.threads)) : blocks, tuning.threads, n,
           arguments...);
  }

  template <class... P, class... A>
  void reduction(void (*kernel)(P...), int n, A... arguments) {
    launch(kernel, std::min(blocks_for(n, tuning.threads), one_wave(tuning.threads)), tuning.threads, n, arguments...);
  }

  template <class... P, class... A>
  void one_thread(void (*kernel)(P...), A... arguments) {
    launch(kernel, 1, 1, arguments...);
  }

  void copy(void* to, const void* from, size_t bytes) {
    CHECK(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream));
    follows_kernel_ = false;
  }

  // Runs `body` until it sets its condition to false.
  void do_while(const std::function<void(Queue&, Condition)>& body) {
    const Condition again = condition(true);
    if (recording_) return conditional(again, cudaGraphCondTypeWhile, [&](Queue& inner) { body(inner, again); });
    do body(*this, again);
    while (again.await());
  }

  // Runs `body` if `test` sets its condition.
  void when(const std::function<void(Condition)>& test, const Work& body) {
    const Condition taken = condition(false);
    test(taken);
    if (recording_) return conditional(taken, cudaGraphCondTypeIf, body);
    if (taken.await()) body(*this);
  }

  // A parallel branch that starts here, and must be joined.
  Queue fork() const {
    Queue side(spare_stream(), tuning, recording_);
    side.join(*this);
    return side;
  }

  void join(const Queue& other) {
    static cudaEvent_t event = nullptr;
    if (!event) CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    CHECK(cudaEventRecord(event, other.stream));
    CHECK(cudaStreamWaitEvent(stream, event));
    follows_kernel_ = false;
  }

 private:
  const bool recording_;
  bool follows_kernel_ = false;

  Queue(cudaStream_t stream, Tuning tuning, bool recording) : stream(stream), tuning(tuning), recording_(recording) {}

  // There are more than any workload uses at once.
  static cudaStream_t spare_stream() {
    static cudaStream_t streams[40];
    static size_t next = 0;
    cudaStream_t& stream = streams[next++ % std::size(streams)];
    return stream ? stream : stream = new_stream();
  }

  template <class... P, class... A>
  void launch(void (*kernel)(P...), int blocks, int threads, A... arguments) {
    cudaLaunchAttribute early{cudaLaunchAttributeProgrammaticStreamSerialization};
    early.val.programmaticStreamSerializationAllowed = 1;
    const bool is_early = follows_kernel_ && tuning.edge != Edge::Plain;
    const cudaLaunchConfig_t config{dim3(blocks), dim3(threads), 0, stream, &early, is_early ? 1u : 0u};
    CHECK(cudaLaunchKernelEx(&config, kernel, tuning.edge, arguments...));
    follows_kernel_ = true;
  }

  struct Position {
    cudaGraph_t graph;
    const cudaGraphNode_t* last;
    size_t count;
  };
  Position position() const {
    cudaStreamCaptureStatus status;
    const cudaGraphEdgeData* edges;
    Position at;
    CHECK(cudaStreamGetCaptureInfo(stream, &status, nullptr, &at.graph, &at.last, &edges, &at.count));
    return at;
  }

  Condition condition(bool starts_true) const {
    if (!recording_) return Condition::for_host();
    Condition condition{};
    const unsigned flags = starts_true ? cudaGraphCondAssignDefault : 0;
    CHECK(cudaGraphConditionalHandleCreate(&condition.handle, position().graph, starts_true, flags));
    return condition;
  }

  void conditional(Condition condition, cudaGraphConditionalNodeType type, const Work& body) {
    cudaGraphNodeParams parameters{};
    parameters.type = cudaGraphNodeTypeConditional;
    parameters.conditional.handle = condition.handle;
    parameters.conditional.type = type;
    parameters.conditional.size = 1;
    cudaGraphNode_t node;
    const Position at = position();
    CHECK(cudaGraphAddNode(&node, at.graph, at.last, nullptr, at.count, &parameters));
    CHECK(cudaStreamUpdateCaptureDependencies(stream, &node, nullptr, 1, cudaStreamSetCaptureDependencies));
    follows_kernel_ = false;

    Queue inner(spare_stream(), tuning, true);
    CHECK(cudaStreamBeginCaptureToGraph(inner.stream, parameters.conditional.phGraph_out[0], nullptr, nullptr, 0,
                                        cudaStreamCaptureModeRelaxed));
    body(inner);
    CHECK(cudaStreamEndCapture(inner.stream, nullptr));
  }
};
