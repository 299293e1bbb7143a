// `chain`: element-wise calls, of four kernels on three buffers.
#include "common/contest.cuh"
#include "common/kernels.cuh"

template <class P>
__global__ void all_rounds(Edge edge, int n, int rounds, P* __restrict__ xs, P* __restrict__ ys, P* __restrict__ zs) {
  enter(edge);
  FOR_EACH(i, n) {
    P x = xs[i], y = ys[i], z{};
#pragma unroll 5
    for (int round = 0; round < rounds; round++) {
      y = y + 0.1f * x;
      z = -0.05f * (x * y) + 0.01f;
      x = z + 0.98f * x;
    }
    xs[i] = x, ys[i] = y, zs[i] = z;
  }
}

template <class P>
void enter_all(Contest& contest, int n, P* x, P* y, P* z) {
  contest.enter_kernels<P>([=](Queue& queue, int calls) {
    for (int round = 0; round < calls / 4; round++) {
      queue.elements(axpy<P, float>, n, 0.1f, x, y);
      queue.elements(mul<P>, n, x, y, z);
      queue.elements(affine<P>, n, -0.05f, 0.01f, z);
      queue.elements(xpby<P, float>, n, z, 0.98f, x);
    }
  });
  contest.enter_fused<P>([=](Queue& queue, int calls) { queue.elements(all_rounds<P>, n, calls / 4, x, y, z); });
}

void measure(const Case& what) {
  const int n = what.size;
  Array<float> first_x(input<float>(n, 1)), first_y(input<float>(n, 2)), x(n), y(n), z(n);
  Contest contest(
      what, [&] { x.copy_from(first_x), y.copy_from(first_y), z.clear(); },
      [&] { return Outcome().add(x.download()).add(y.download()).add(z.download()); });
  for_each_pack<float>(n, [&]<class P>(P) { enter_all(contest, n / P::width, x.as<P>(), y.as<P>(), z.as<P>()); });
  contest.run();
}

int main(int count, char** arguments) { return for_each_case(count, arguments, measure); }
