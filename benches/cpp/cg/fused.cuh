// Three kernels a pass, one for each point where all threads must meet. Each clears the sums that it does not use.
#pragma once
#include "problem.cuh"

__global__ void multiply(Edge edge, int n, Matrix a, const double* __restrict__ p, double* __restrict__ q, Scalars* s) {
  enter(edge);
  double pq = 0;
  FOR_EACH(row, n) {
    const double product = a.row_times(row, p);
    q[row] = product;
    pq += product * p[row];
  }
  accumulate(pq, &s->pq);
  if (thread_index() == 0) s->rz = s->next, s->next = s->rr = 0;
}

template <class P>
__global__ void descend(Edge edge, int n, Vectors<P> v, Scalars* s) {
  enter(edge);
  const double alpha = s->rz / s->pq;
  double sums[] = {0, 0};
  FOR_EACH(i, n) {
    const P r = v.r[i] + -alpha * v.q[i], z = v.inverse_diagonal[i] * r;
    v.r[i] = r, v.z[i] = z;
    sums[0] += (r * z).sum(), sums[1] += (r * r).sum();
  }
  block_sums(sums);
  if (threadIdx.x == 0) atomicAdd(&s->next, sums[0]), atomicAdd(&s->rr, sums[1]);
  if (thread_index() == 0) s->alpha = alpha;
}

// Updating `x` here saves a read of `p`.
template <class P>
__global__ void turn(Edge edge, int n, Vectors<P> v, Scalars* s, unsigned most, Condition again) {
  enter(edge);
  const double alpha = s->alpha, beta = s->next / s->rz;
  if (thread_index() == 0) {
    again.set(++s->passes < most && s->rr >= tolerance);
    s->pq = 0;
  }
  FOR_EACH(i, n) {
    const P p = v.p[i], x = v.x[i], z = v.z[i];
    v.x[i] = x + alpha * p, v.p[i] = z + beta * p;
  }
}

template <class P>
void solve_fused(Queue& queue, const Problem& problem, int most) {
  const int n = problem.n / P::width;
  const Vectors<P> v = problem.vectors<P>();
  Scalars* const s = problem.scalars.data();
  queue.reduction(start<P>, n, v, &s->next);
  queue.do_while([&](Queue& body, Condition again) {
    body.reduction(multiply, problem.n, problem.matrix(), problem.p.data(), problem.q.data(), s);
    body.reduction(descend<P>, n, v, s);
    body.elements(turn<P>, n, v, s, most, again);
  });
}
