// `lbm`: D2Q9 flow past a cylinder, with a plane for each velocity, and one kernel for a whole step.
#include "common/contest.cuh"

constexpr float omega = 1.7f, speed = 0.1f;

struct Populations {
  float at[9];
};

__host__ __device__ inline Populations equilibrium(float density, float y, float x) {
  const float along[] = {0, x, y, -x, -y, x + y, y - x, -(x + y), -(y - x)}, base = 1 - 1.5f * (x * x + y * y);
  Populations settled;
  for (int q = 0; q < 9; q++) {
    const float weight = q == 0 ? 4.0f / 9 : q < 5 ? 1.0f / 9 : 1.0f / 36;
    settled.at[q] = weight * density * (base + 4.5f * (along[q] * along[q]) + 3 * along[q]);
  }
  return settled;
}

// `n` and `width` count packs, and the side is a power of two.
template <class P>
__global__ void step(Edge edge, int n, int width, Populations inflow, const Pack<uint8_t, P::width>* __restrict__ solid,
                     const P* __restrict__ f, P* __restrict__ next) {
  enter(edge);
  constexpr int last = P::width - 1, opposite[] = {0, 3, 4, 1, 2, 7, 8, 5, 6};
  constexpr int ys[] = {0, 0, 1, 0, -1, 1, 1, -1, -1}, xs[] = {0, 1, 0, -1, 0, 1, -1, -1, 1};
  FOR_EACH(i, n) {
    const int x = i & (width - 1);
    const auto is_solid = solid[i];
    P in[9], out[9];
#pragma unroll
    for (int q = 0; q < 9; q++) {
      const P* row = f + q * n + ((i - x - ys[q] * width) & (n - 1));
      const P own = row[x];
      const float beside = row[(x - xs[q]) & (width - 1)].at[xs[q] > 0 ? last : 0];
      in[q] = P::of([&](int k) { return unsigned(k - xs[q]) <= last ? own.at[(k - xs[q]) & last] : beside; });
    }
#pragma unroll
    for (int k = 0; k < P::width; k++) {
      const auto p = [&](int q) { return in[q].at[k]; };
      const float density = p(0) + p(1) + p(2) + p(3) + p(4) + p(5) + p(6) + p(7) + p(8), volume = 1 / density;
      const float rising = p(5) - p(7), falling = p(6) - p(8);
      const Populations settled =
          equilibrium(omega * density, (p(2) - p(4) + rising + falling) * volume, (p(1) - p(3) + rising - falling) * volume);
#pragma unroll
      for (int q = 0; q < 9; q++) {
        const float moved = is_solid.at[k] ? p(opposite[q]) : (1 - omega) * p(q) + settled.at[q];
        out[q].at[k] = k == 0 && x == 0 ? inflow.at[q] : moved;
      }
    }
#pragma unroll
    for (int q = 0; q < 9; q++) next[q * n + i] = out[q];
  }
}

void measure(const Case& what) {
  const int n = what.size, side = what.width(), radius = side / 20;
  const Populations inflow = equilibrium(1, 0, speed);
  std::vector<uint8_t> cylinder(n);
  std::vector<float> planes(9 * n);
  for (int i = 0; i < n; i++) {
    const int y = i / side - (side / 2 + 1), x = i % side - side / 5;
    cylinder[i] = y * y + x * x < radius * radius;
    for (int q = 0; q < 9; q++) planes[q * n + i] = inflow.at[q];
  }
  Array<uint8_t> solid(cylinder);
  Array<float> first(planes), f(9 * n), next(9 * n);
  const auto by_cells = [&] {
    const std::vector<float> found = f.download();
    for (int i = 0; i < 9 * n; i++) planes[i] = found[i % 9 * n + i / 9];
    return Outcome().add(planes);
  };
  Contest contest(what, [&] { f.copy_from(first); }, by_cells);
  const auto enter_packs = [&]<class P>(P) {
    const auto work = [&](Queue& queue, int steps) {
      P *from = f.as<P>(), *to = next.as<P>();
      for (int done = 0; done < steps; done++, std::swap(from, to)) {
        queue.elements(step<P>, n / P::width, side / P::width, inflow, solid.as<Pack<uint8_t, P::width>>(), from, to);
      }
    };
    // Four cells take too many registers for the largest blocks.
    cudaFuncAttributes needs;
    CHECK(cudaFuncGetAttributes(&needs, step<P>));
    contest.enter_kernels<P>(work, {1}, needs.maxThreadsPerBlock);
  };
  for_each_pack<float>(side, enter_packs);
  enter_packs(Pack<float, 2>{});
  contest.run();
}

int main(int count, char** arguments) { return for_each_case(count, arguments, measure); }
