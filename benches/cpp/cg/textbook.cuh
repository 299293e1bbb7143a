// One kernel for each line of the textbook's loop.
#pragma once
#include "problem.cuh"

__global__ void spmv(Edge edge, int n, Matrix a, const double* __restrict__ x, double* __restrict__ y) {
  enter(edge);
  FOR_EACH(row, n) y[row] = a.row_times(row, x);
}

template <class P>
void solve_unfused(Queue& queue, const Problem& problem, int most) {
  const int n = problem.n / P::width;
  const Vectors<P> v = problem.vectors<P>();
  Scalars* const s = problem.scalars.data();
  queue.reduction(start<P>, n, v, &s->rz);
  queue.do_while([&](Queue& body, Condition again) {
    body.elements(spmv, problem.n, problem.matrix(), problem.p.data(), problem.q.data());
    body.reduction(dot<P>, n, v.p, v.q, &s->pq);
    body.elements(axpy<P, Ratio>, n, Ratio{&s->rz, &s->pq, -1}, v.q, v.r);
    // With two lanes, the work that the next direction does not need goes on the second.
    std::optional<Queue> forked;
    Queue& side = body.tuning.lanes > 1 ? forked.emplace(body.fork()) : body;
    side.elements(axpy<P, Ratio>, n, Ratio{&s->rz, &s->pq}, v.p, v.x);
    side.reduction(dot<P>, n, v.r, v.r, &s->rr);
    body.elements(mul<P>, n, v.inverse_diagonal, v.r, v.z);
    body.reduction(dot<P>, n, v.r, v.z, &s->next);
    if (forked) body.join(side);
    body.elements(xpby<P, Ratio>, n, v.z, Ratio{&s->next, &s->rz}, v.p);
    body.one_thread(end_pass, s, most, again);
  });
}
