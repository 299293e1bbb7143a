// The 2-D Poisson problem, and what every solver of it shares.
#pragma once
#include "../common/contest.cuh"
#include "../common/kernels.cuh"

constexpr double tolerance = 0;

// Starts at zero. `next` is the newest r·z, and `rz` the one before.
struct Scalars {
  double rz, next, pq, rr, alpha, minus_alpha;
  unsigned passes, arrivals;
};

// `sign * a / b`, read when a kernel runs.
struct Ratio {
  const double *a, *b;
  double sign = 1;
  __device__ double operator()() const { return sign * *a / *b; }
};

struct Matrix {
  const int *starts, *columns;
  const double* values;

  __device__ double row_times(int row, const double* x) const {
    double sum = 0;
    const int end = __ldg(starts + row + 1);
    for (int at = __ldg(starts + row); at < end; at++) sum += __ldg(values + at) * x[__ldg(columns + at)];
    return sum;
  }
};

struct Poisson {
  std::vector<int> starts{0}, columns;
  std::vector<double> values;

  explicit Poisson(int width) {
    const int n = width * width;
    for (int row = 0; row < n; row++) {
      const int left = row % width > 0 ? row - 1 : -1, right = (row + 1) % width > 0 ? row + 1 : -1;
      for (int column : {row - width, left, row, right, row + width}) {
        if (column < 0 || column >= n) continue;
        columns.push_back(column);
        values.push_back(column == row ? 4 : -1);
      }
      starts.push_back(columns.size());
    }
  }
};

template <class P>
struct Vectors {
  P *b, *inverse_diagonal, *x, *r, *z, *p, *q;
};

struct Problem {
  const int n;
  Array<int> starts, columns;
  Array<double> values, b, inverse_diagonal, x, r, z, p, q;
  Array<Scalars> scalars;

  explicit Problem(const Poisson& host)
      : n(host.starts.size() - 1),
        starts(host.starts),
        columns(host.columns),
        values(host.values),
        b(input<double>(n, 1)),
        inverse_diagonal(std::vector(n, 0.25)),
        x(n),
        r(n),
        z(n),
        p(n),
        q(n),
        scalars(1) {}

  Matrix matrix() const { return {starts.data(), columns.data(), values.data()}; }
  template <class P>
  Vectors<P> vectors() const {
    return {b.as<P>(), inverse_diagonal.as<P>(), x.as<P>(), r.as<P>(), z.as<P>(), p.as<P>(), q.as<P>()};
  }
  Outcome outcome() const { return Outcome{.passes = scalars.download()[0].passes}.add(x.download()); }
};

// Everything before the loop. Adds r·z to `rz`.
template <class P>
__global__ void start(Edge edge, int n, Vectors<P> v, double* rz) {
  enter(edge);
  double sum = 0;
  FOR_EACH(i, n) {
    const P r = v.b[i], z = v.inverse_diagonal[i] * r;
    v.x[i] = P{}, v.r[i] = r, v.p[i] = z;
    sum += (r * z).sum();
  }
  accumulate(sum, rz);
}

// Ends a pass of unfused kernels, and clears the sums for the next.
__global__ void end_pass(Edge edge, Scalars* s, unsigned most, Condition again) {
  enter(edge);
  const Scalars old = *s;
  *s = {.rz = old.next, .passes = old.passes + 1};
  again.set(old.passes + 1 < most && old.rr >= tolerance);
}
