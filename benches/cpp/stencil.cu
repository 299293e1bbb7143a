// `stencil`: three-point stages, back and forth between two buffers.
#include "common/contest.cuh"
#include "common/kernels.cuh"

void measure(const Case& what) {
  const int n = what.size;
  Array<float> first(input<float>(n, 1)), u(n), v(n);
  Contest contest(what, [&] { u.copy_from(first); }, [&] { return Outcome().add(u.download()); });
  for_each_pack<float>(n, [&]<class P>(P) {
    contest.enter_kernels<P>([&](Queue& queue, int stages) {
      for (int pair = 0; pair < stages / 2; pair++) {
        queue.elements(smooth<P>, n / P::width, u.as<P>(), v.as<P>());
        queue.elements(smooth<P>, n / P::width, v.as<P>(), u.as<P>());
      }
    });
  });
  contest.run();
}

int main(int count, char** arguments) { return for_each_case(count, arguments, measure); }
