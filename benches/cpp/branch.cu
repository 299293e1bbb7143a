// `branch`: each `if` tests the sum of a buffer, and every other one then changes it.
#include "common/contest.cuh"
#include "common/kernels.cuh"

// Zero between kernels.
struct Tally {
  float total;
  unsigned blocks;
};

// The last block to finish decides, which saves a kernel.
template <class P>
__global__ void sum_exceeds(Edge edge, int n, const P* __restrict__ x, float limit, Tally* tally, Condition taken) {
  enter(edge);
  float sums[] = {0};
  FOR_EACH(i, n) sums[0] += x[i].sum();
  block_sums(sums);
  if (threadIdx.x > 0) return;
  if (gridDim.x == 1) return taken.set(sums[0] > limit);
  atomicAdd(&tally->total, sums[0]);
  __threadfence();
  if (atomicInc(&tally->blocks, gridDim.x - 1) == gridDim.x - 1) taken.set(atomicExch(&tally->total, 0) > limit);
}

void measure(const Case& what) {
  const int n = what.size;
  Array<float> first(input<float>(n, 1)), x(n);
  Array<Tally> tally(1);
  Contest contest(what, [&] { x.copy_from(first); }, [&] { return Outcome().add(x.download()); });
  for_each_pack<float>(n, [&]<class P>(P) {
    contest.enter_kernels<P>([&](Queue& queue, int branches) {
      for (int k = 0; k < branches; k++) {
        const float limit = (k % 2 == 0 ? 0.25f : 0.75f) * n;
        queue.when(
            [&](Condition taken) {
              queue.reduction(sum_exceeds<P>, n / P::width, x.as<P>(), limit, tally.data(), taken);
            },
            [&](Queue& body) { body.elements(affine<P>, n / P::width, 0.98f, 0.011f, x.as<P>()); });
      }
    });
  });
  contest.run();
}

int main(int count, char** arguments) { return for_each_case(count, arguments, measure); }
