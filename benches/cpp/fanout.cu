// `fanout`: independent branches of one to eight kernels, and a kernel that adds up their results.
#include "common/contest.cuh"
#include "common/kernels.cuh"

template <class P>
__global__ void add_parts(Edge edge, int n, int count, const P* __restrict__ parts, P* __restrict__ total) {
  enter(edge);
  FOR_EACH(i, n) {
    P sum{};
#pragma unroll 8
    for (int part = 0; part < count; part++) sum = sum + parts[part * n + i];
    total[i] = sum;
  }
}

template <class P>
void fan_out(Queue& queue, int branches, int n, const P* x, P* parts, P* total) {
  std::vector<Queue> sides;
  for (int lane = 1; lane < queue.tuning.lanes; lane++) sides.push_back(queue.fork());
  for (int branch = 0; branch < branches; branch++) {
    // Each lane gets long branches and short ones.
    const int lane = (branch + branch / queue.tuning.lanes) % queue.tuning.lanes;
    Queue& mine = lane == 0 ? queue : sides[lane - 1];
    P* part = parts + branch * n;
    mine.elements(scale<P, float>, n, 1.0f / (branch + 1), x, part);
    for (int k = 0; k < branch % 8; k++) mine.elements(affine<P>, n, 0.9f, 0.01f, part);
  }
  for (const Queue& side : sides) queue.join(side);
  queue.elements(add_parts<P>, n, branches, parts, total);
}

void measure(const Case& what) {
  const int n = what.size;
  Array<float> x(input<float>(n, 1)), parts(size_t(n) * what.passes), total(n);
  Contest contest(what, [&] { total.clear(); }, [&] { return Outcome().add(total.download()); });
  for_each_pack<float>(n, [&]<class P>(P) {
    contest.enter_kernels<P>(
        [&](Queue& queue, int branches) {
          fan_out(queue, branches, n / P::width, x.as<P>(), parts.as<P>(), total.as<P>());
        },
        {1, 4, 8, 32});
  });
  contest.run();
}

int main(int count, char** arguments) { return for_each_case(count, arguments, measure); }
