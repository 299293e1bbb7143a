"""Each pass is compiled and replayed as a CUDA graph. PyTorch has no loop on the device, so the host reads the test."""

from collections.abc import Callable, Iterator
from typing import Any

import torch

from .contest import Variant, main
from .loops import LOOPS, goes_on


def recorded(work: Callable[[], object]) -> Any:
    work()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()
    return graph


def greedy_decoding(logits_of: Callable[[Any, Any], Any], positions: int, text: Any, passes: int) -> Iterator[Variant]:
    """`logits_of` takes a token and its place. The outcome is the logits after `text`."""
    token, place = (torch.zeros(1, dtype=torch.long, device="cuda") for _ in range(2))

    def step() -> Any:
        logits = logits_of(token, place)
        token.copy_(logits.argmax(-1))
        place.add_(1)
        return logits

    compiled, logits = torch.compile(step, fullgraph=True, options={"coordinate_descent_tuning": True}), []
    one_token = recorded(lambda: logits.append(compiled()))

    def launch() -> None:
        token.zero_()
        place.zero_()
        for _ in range(positions):
            one_token.replay()
        torch.cuda.synchronize()

    def after_the_text() -> tuple[Any, int]:
        place.zero_()
        for given in text:
            token.copy_(given)
            one_token.replay()
        return logits[-1].float().cpu().numpy(), passes

    yield Variant("a graph for each token", launch, after_the_text, units=positions)


def variants(workload: str, size: int, most: int) -> Iterator[Variant]:
    torch.compiler.reset()
    loop = LOOPS[workload](size, torch, lambda grid: torch.nn.functional.pad(grid, (1, 1, 1, 1)))
    inputs = tuple(torch.from_numpy(array).cuda() for array in loop.inputs)
    state = tuple(tensor.clone() for tensor in loop.start(inputs))
    passes = torch.zeros((), dtype=torch.int32, device="cuda")
    flag = torch.zeros((), dtype=torch.bool).pin_memory()

    def begin() -> None:
        for tensor, value in zip(state, loop.start(inputs), strict=True):
            tensor.copy_(value)
        passes.zero_()

    def advance() -> Any:
        following = loop.step(inputs, state)
        for k in range(len(state)):
            state[k].copy_(following[k])
        return goes_on(following, passes.add_(1), most)

    compiled = torch.compile(advance, fullgraph=True, dynamic=False)
    first, one_pass = recorded(begin), recorded(lambda: flag.copy_(compiled(), non_blocking=True))
    again, stream = flag.numpy(), torch.cuda.current_stream()

    def launch() -> None:
        first.replay()
        while True:
            one_pass.replay()
            stream.synchronize()
            if not again:
                return

    yield Variant("a graph for each pass", launch, lambda: (state[0].cpu().numpy(), int(passes)))


if __name__ == "__main__":
    main(variants)
