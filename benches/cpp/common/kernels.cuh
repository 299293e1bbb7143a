// The small kernels that several workloads use. `n` counts packs.
#pragma once
#include <type_traits>

#include "device.cuh"

// A factor is a number, or a function object that computes one from device memory.
template <class A>
__device__ auto value_of(A factor) {
  if constexpr (std::is_arithmetic_v<A>) {
    return factor;
  } else {
    return factor();
  }
}

template <class P, class A>
__global__ void scale(Edge edge, int n, A a, const P* __restrict__ x, P* __restrict__ y) {
  enter(edge);
  FOR_EACH(i, n) y[i] = value_of(a) * x[i];
}

template <class P>
__global__ void affine(Edge edge, int n, typename P::Value a, typename P::Value b, P* __restrict__ x) {
  enter(edge);
  FOR_EACH(i, n) x[i] = a * x[i] + b;
}

template <class P, class A>
__global__ void axpy(Edge edge, int n, A a, const P* __restrict__ x, P* __restrict__ y) {
  enter(edge);
  const auto factor = value_of(a);
  FOR_EACH(i, n) y[i] = y[i] + factor * x[i];
}

template <class P, class B>
__global__ void xpby(Edge edge, int n, const P* __restrict__ x, B b, P* __restrict__ y) {
  enter(edge);
  const auto factor = value_of(b);
  FOR_EACH(i, n) y[i] = x[i] + factor * y[i];
}

template <class P>
__global__ void mul(Edge edge, int n, const P* __restrict__ x, const P* __restrict__ y, P* __restrict__ z) {
  enter(edge);
  FOR_EACH(i, n) z[i] = x[i] * y[i];
}

// `total` starts at zero.
template <class P>
__global__ void dot(Edge edge, int n, const P* __restrict__ x, const P* __restrict__ y, typename P::Value* total) {
  enter(edge);
  typename P::Value sum = 0;
  FOR_EACH(i, n) sum += (x[i] * y[i]).sum();
  accumulate(sum, total);
}

// Each end stands in for its missing neighbour.
template <class P>
__global__ void smooth(Edge edge, int n, const P* __restrict__ u, P* __restrict__ v) {
  enter(edge);
  constexpr int last = P::width - 1;
  FOR_EACH(i, n) {
    const P here = u[i];
    const auto left = i > 0 ? u[i - 1].at[last] : here.at[0], right = i + 1 < n ? u[i + 1].at[0] : here.at[last];
    v[i] = P::of([&](int k) {
      return 0.25f * (k > 0 ? here.at[k - 1] : left) + 0.5f * here.at[k] + 0.25f * (k < last ? here.at[k + 1] : right);
    });
  }
}
