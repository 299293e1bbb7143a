// The whole solver in one kernel, with a thread for each row. Its vectors and its row of the matrix are in registers.
#pragma once
#include "../common/resident.cuh"
#include "problem.cuh"

constexpr int longest_row = 5, most_blocks = 128;

// A block's share of a sum. The tag tells when it has arrived, so a sum needs no barrier.
struct alignas(16) Word {
  unsigned long long bits, tag;

  __device__ void send(double value, unsigned long long tag) {
    asm volatile("{ .reg .b128 w; mov.b128 w, {%1, %2}; st.relaxed.gpu.global.b128 [%0], w; }" ::"l"(this),
                 "l"(__double_as_longlong(value)), "l"(tag)
                 : "memory");
  }
  __device__ Word peek() const {
    Word seen;
    asm volatile("{ .reg .b128 w; ld.relaxed.gpu.global.b128 w, [%2]; mov.b128 {%0, %1}, w; }"
                 : "=l"(seen.bits), "=l"(seen.tag)
                 : "l"(this)
                 : "memory");
    return seen;
  }
};

// Starts at zero.
struct Mailbox {
  Word rz[most_blocks][1], pq[most_blocks][1], residuals[most_blocks][2];
};

// Replaces each value with its sum over all blocks.
template <Scope S, int N>
__device__ void all_sums(double (&values)[N], Word (*words)[N], unsigned tag) {
  block_sums(values);
  if constexpr (S != Scope::Block) {
    if (threadIdx.x == 0) {
      for (int k = 0; k < N; k++) words[blockIdx.x][k].send(values[k], tag);
    }
    for (int k = 0; k < N; k++) values[k] = 0;
    for (bool waiting = threadIdx.x < gridDim.x; waiting;) {
      waiting = false;
      for (int k = 0; k < N; k++) {
        const Word word = words[threadIdx.x][k].peek();
        values[k] = __longlong_as_double(word.bits);
        waiting |= word.tag != tag;
      }
    }
    block_sums<1>(values);
  }
}

template <Scope S>
__global__ void __launch_bounds__(1024)
    resident(Matrix a, Vectors<double> v, Scalars* s, Mailbox* mail, unsigned most) {
  __shared__ double on_chip[S == Scope::Block ? 1024 : 1];
  double* const direction = S == Scope::Block ? on_chip : v.p;
  const int row = thread_index();
  int columns[longest_row];
  double values[longest_row];
  for (int k = 0, at = a.starts[row]; k < longest_row; k++, at++) {
    const bool exists = at < a.starts[row + 1];
    columns[k] = exists ? a.columns[at] : row, values[k] = exists ? a.values[at] : 0;
  }
  const double inverse_diagonal = v.inverse_diagonal[row];
  double x = 0, r = v.b[row], p = inverse_diagonal * r, rz[] = {r * p}, rr;
  all_sums<S>(rz, mail->rz, 1);
  Barrier<S> barrier{&s->arrivals};
  unsigned passes = 0;
  do {
    direction[row] = p;
    barrier.wait();
    double q = 0;
    for (int k = 0; k < longest_row; k++) q += values[k] * direction[columns[k]];
    double pq[] = {p * q};
    all_sums<S>(pq, mail->pq, ++passes);
    const double alpha = rz[0] / pq[0];
    x += alpha * p, r -= alpha * q;
    const double z = inverse_diagonal * r;
    double residuals[] = {r * z, r * r};
    all_sums<S>(residuals, mail->residuals, passes);
    p = z + residuals[0] / rz[0] * p;
    rz[0] = residuals[0], rr = residuals[1];
  } while (passes < most && rr >= tolerance);
  v.x[row] = x;
  if (row == 0) s->passes = passes;
}

template <Scope S>
void enter_resident(Contest& contest, const Problem& problem, Mailbox* mail) {
  for (int threads : {128, 256, 512, 1024}) {
    const Residence where{S, problem.n / threads, threads};
    if (problem.n % threads != 0 || where.blocks > most_blocks || !where.fits(resident<S>)) continue;
    contest.enter("cpp-resident", where.describe(), [=, &problem](int most) {
      return where.graph(resident<S>, problem.matrix(), problem.vectors<double>(), problem.scalars.data(), mail, most);
    });
  }
}
