// What kernels are made of: wide accesses, the grid-stride loop, programmatic edges, and sums within a block.
#pragma once

// V neighbouring values, moved by one instruction.
template <class T, int V>
struct alignas(sizeof(T) * V) Pack {
  using Value = T;
  static constexpr int width = V;
  T at[V];

  template <class F>
  static __device__ Pack of(F lane) {
    Pack pack;
#pragma unroll
    for (int k = 0; k < V; k++) pack.at[k] = lane(k);
    return pack;
  }
  static __device__ Pack all(T value) {
    return of([&](int) { return value; });
  }
  __device__ T sum() const {
    T total = at[0];
#pragma unroll
    for (int k = 1; k < V; k++) total += at[k];
    return total;
  }
  friend __device__ Pack operator+(Pack a, Pack b) {
    return of([&](int k) { return a.at[k] + b.at[k]; });
  }
  friend __device__ Pack operator*(Pack a, Pack b) {
    return of([&](int k) { return a.at[k] * b.at[k]; });
  }
  friend __device__ Pack operator+(Pack a, T b) { return a + all(b); }
  friend __device__ Pack operator*(T a, Pack b) { return all(a) * b; }
};

// Calls `visit` with a pack of one value, and with one of 16 bytes if `length` allows.
template <class T, class F>
void for_each_pack(int length, F visit) {
  using Wide = Pack<T, 16 / sizeof(T)>;
  visit(Pack<T, 1>{});
  if (length % Wide::width == 0) visit(Wide{});
}

__device__ inline int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

#define FOR_EACH(i, n) _Pragma("unroll 1") for (int i = thread_index(); i < (n); i += gridDim.x * blockDim.x)

// How a kernel follows the one before it. A programmatic edge lets the next kernel start early: when this one's
// blocks exit, or as soon as they have all started.
enum class Edge { Plain, AtExit, AtEntry };

// Every kernel that a `Queue` launches starts with this.
__device__ inline void enter(Edge edge) {
  if (edge == Edge::AtEntry) asm volatile("griddepcontrol.launch_dependents;");
  if (edge != Edge::Plain) asm volatile("griddepcontrol.wait;" ::: "memory");
}

template <class T>
__device__ T warp_sum(T value) {
  for (int distance = 16; distance > 0; distance /= 2) value += __shfl_xor_sync(~0u, value, distance);
  return value;
}

// Replaces each value with its sum over the block, in every thread. Two calls need a barrier between them, or
// different `Slot`s.
template <int Slot = 0, class T, int N>
__device__ void block_sums(T (&values)[N]) {
  __shared__ T parts[N][32];
  const unsigned lane = threadIdx.x % 32;
  for (int k = 0; k < N; k++) {
    values[k] = warp_sum(values[k]);
    if (lane == 0) parts[k][threadIdx.x / 32] = values[k];
  }
  __syncthreads();
  for (int k = 0; k < N; k++) values[k] = warp_sum(lane < blockDim.x / 32 ? parts[k][lane] : T(0));
}

// Adds every thread's value to `total`.
template <class T>
__device__ void accumulate(T value, T* total) {
  T sums[] = {value};
  block_sums(sums);
  if (threadIdx.x == 0) atomicAdd(total, sums[0]);
}
