// `request`: an upload, layers of five different kernels, and a download.
#include "common/contest.cuh"
#include "common/kernels.cuh"

// What brings the mean square to one.
struct Normalizer {
  float length;
  const float* squares;
  __device__ float operator()() const { return sqrtf(length / *squares); }
};

// Also clears the sum for the next layer, which saves a node.
template <class P>
__global__ void softsign(Edge edge, int n, P* __restrict__ x, float* squares) {
  enter(edge);
  FOR_EACH(i, n) {
    const P value = x[i];
    x[i] = P::of([&](int k) { return value.at[k] / (1 + fabsf(value.at[k])); });
  }
  if (thread_index() == 0) *squares = 0;
}

template <class P>
void layer(Queue& queue, int n, P* x, P* y, float* squares) {
  queue.elements(smooth<P>, n, x, y);
  queue.elements(axpy<P, float>, n, 0.5f, x, y);
  queue.reduction(dot<P>, n, y, y, squares);
  queue.elements(scale<P, Normalizer>, n, Normalizer{float(n * P::width), squares}, y, x);
  queue.elements(softsign<P>, n, x, squares);
}

void measure(const Case& what) {
  const int n = what.size;
  Array<float> x(n), y(n), squares(1);
  float *question, *answer;
  CHECK(cudaMallocHost(&question, x.bytes()));
  CHECK(cudaMallocHost(&answer, x.bytes()));
  std::ranges::copy(input<float>(n, 1), question);
  Contest contest(
      what, [&] { std::fill_n(answer, n, 0.0f); }, [&] { return Outcome().add(std::vector(answer, answer + n)); });
  for_each_pack<float>(n, [&]<class P>(P) {
    contest.enter_kernels<P>([&](Queue& queue, int kernels) {
      queue.copy(x.data(), question, x.bytes());
      for (int k = 0; k < kernels / 5; k++) layer(queue, n / P::width, x.as<P>(), y.as<P>(), squares.data());
      queue.copy(answer, x.data(), x.bytes());
    });
  });
  contest.run();
  CHECK(cudaFreeHost(question));
  CHECK(cudaFreeHost(answer));
}

int main(int count, char** arguments) { return for_each_case(count, arguments, measure); }
