"""Llama's family in `bf16`: a CUDA graph of what `torch.compile` has tuned for each token, and one for a whole prompt."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.functional as F

from .contest import Variant, main
from .data import noise
from .with_torch import greedy_decoding, recorded

PERIOD = 1_000_003
FIXED_TEXT = 64
HEAD = 64
LLAMA_1B = (128256, 2048, 8192, 32, 8, 16)
SIZES = {"llama": LLAMA_1B, "prefill": LLAMA_1B, "smollm": (49152, 576, 1536, 9, 3, 30)}
"""The vocabulary, the width, the inner width, the heads of the queries and of the cache, and the layers."""


class Model:
    """The weights that `rust/workloads/llama.rs` makes, and a cache of some positions."""

    def __init__(self, workload: str, positions: int) -> None:
        self.vocabulary, width, inner, self.heads, self.kv_heads, depth = SIZES[workload]
        self.seeds, cached = itertools.count(1), self.kv_heads * HEAD
        self.words = self.tensor(self.vocabulary, width)
        self.layers = [
            (
                self.tensor(width),
                torch.cat([self.tensor(rows, width) for rows in (width, cached, cached)]),
                self.tensor(width, width),
                self.tensor(width),
                torch.cat([self.tensor(inner, width), self.tensor(inner, width)]),
                self.tensor(width, inner),
                *(self.words.new_zeros(1, self.kv_heads, positions, HEAD) for _ in range(2)),
            )
            for _ in range(depth)
        ]
        self.norm, self.places = self.tensor(width), torch.arange(positions, device="cuda")
        angles = torch.outer(self.places, 5e5 ** -(torch.arange(0, HEAD, 2, device="cuda") / HEAD)).repeat(1, 2)
        self.cos, self.sin = angles.cos().bfloat16(), angles.sin().bfloat16()

    def tensor(self, *shape: int) -> Any:
        centre, spread = (0.0, math.sqrt(12 / shape[1])) if len(shape) == 2 else (1.0, 0.0625)
        length = math.prod(shape)
        period = centre + (torch.from_numpy(noise(min(length, PERIOD), next(self.seeds))).cuda().float() - 0.5) * spread
        return period.bfloat16().repeat(-(-length // PERIOD))[:length].view(shape)

    def text(self, length: int) -> Any:
        return torch.arange(length, device="cuda") * 7919 % self.vocabulary

    def logits(self, tokens: Any, places: Any) -> Any:
        """Those after the last of `tokens`, which are one token or a whole prompt."""
        x, cos, sin, count = self.words[tokens], self.cos[places], self.sin[places], len(tokens)

        def normed(x: Any, gain: Any) -> Any:
            return F.rms_norm(x, gain.shape, gain, 1e-5)

        for first_norm, projections, output, second_norm, gate_and_up, down, keys, values in self.layers:
            heads = F.linear(normed(x, first_norm), projections).view(1, count, -1, HEAD).transpose(1, 2)
            both, v = heads.split([self.heads + self.kv_heads, self.kv_heads], dim=1)
            turned = both * cos + torch.cat([-both[..., HEAD // 2 :], both[..., : HEAD // 2]], -1) * sin
            q, k = turned.split([self.heads, self.kv_heads], dim=1)
            keys[:, :, places], values[:, :, places] = k, v
            if count == 1:
                # The heads of a group stand for a row of queries, so the cache is not repeated for each.
                seen = (self.places <= places).view(1, 1, 1, -1)
                attended = F.scaled_dot_product_attention(q.reshape(1, self.kv_heads, -1, HEAD), keys, values, seen)
            else:
                attended = F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True).transpose(1, 2)
            x = x + F.linear(attended.reshape(count, -1), output)
            gate, up = F.linear(normed(x, second_norm), gate_and_up).chunk(2, -1)
            x = x + F.linear(F.silu(gate) * up, down)
        return F.linear(normed(x[-1:], self.norm), self.words)


def prefill(model: Model, size: int, passes: int) -> Iterator[Variant]:
    text = model.text(size)
    graph = recorded(lambda: model.logits(text, model.places).argmax(-1))

    def launch() -> None:
        graph.replay()
        torch.cuda.synchronize()

    def after_a_fixed_text() -> tuple[Any, int]:
        return model.logits(model.text(FIXED_TEXT), model.places[:FIXED_TEXT]).float().cpu().numpy(), passes

    yield Variant("a graph for the prompt", launch, after_a_fixed_text)


def variants(workload: str, size: int, passes: int) -> Iterator[Variant]:
    torch.compiler.reset()
    torch.set_grad_enabled(False)
    model = Model(workload, size)
    if workload == "prefill":
        return prefill(model, size, passes)
    return greedy_decoding(model.logits, size, model.text(FIXED_TEXT), passes)


if __name__ == "__main__":
    main(variants)
