"""Greedy decoding of GPT-2 in `f16`. Each token is one replay of a CUDA graph of what `torch.compile` has tuned."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from .contest import Variant, main
from .data import noise
from .with_torch import greedy_decoding

VOCABULARY = 50257
HEAD = 64
HEADS_AND_LAYERS = {"gpt2": (12, 12), "gpt2-medium": (16, 24)}


def variants(workload: str, positions: int, passes: int) -> Iterator[Variant]:
    torch.compiler.reset()
    torch.set_grad_enabled(False)
    heads, depth = HEADS_AND_LAYERS[workload]
    width, seeds = heads * HEAD, itertools.count(1)

    def tensor(*shape: int, centre: float = 0.0) -> Any:
        """The next of the tensors that `rust/workloads/gpt2.rs` makes."""
        values = torch.from_numpy(noise(int(np.prod(shape)), next(seeds))).cuda().float()
        return (centre + (values - 0.5) / 16).half().view(shape)

    def norm() -> tuple[Any, Any]:
        return tensor(width, centre=1.0), tensor(width)

    def linear(inputs: int, outputs: int) -> tuple[Any, Any]:
        return tensor(inputs, outputs).T.contiguous(), tensor(outputs)

    def cache() -> Any:
        return torch.zeros(1, heads, positions, HEAD, dtype=torch.half, device="cuda")

    words, places = tensor(VOCABULARY, width), tensor(positions, width)
    layers = [
        (norm(), linear(width, 3 * width), linear(width, width), cache(), cache())
        + (norm(), linear(width, 4 * width), linear(4 * width, width))
        for _ in range(depth)
    ]
    last_norm, slots = norm(), torch.arange(positions, device="cuda")

    def logits(token: Any, place: Any) -> Any:
        x, seen = words[token] + places[place], (slots <= place).view(1, 1, 1, positions)
        for attention_norm, qkv, output, keys, values, feed_norm, up, down in layers:
            q, k, v = F.linear(F.layer_norm(x, (width,), *attention_norm), *qkv).view(3, 1, heads, 1, HEAD)
            keys[:, :, place], values[:, :, place] = k, v
            x = x + F.linear(F.scaled_dot_product_attention(q, keys, values, seen).reshape(1, width), *output)
            x = x + F.linear(F.gelu(F.linear(F.layer_norm(x, (width,), *feed_norm), *up), approximate="tanh"), *down)
        return F.linear(F.layer_norm(x, (width,), *last_norm), words)

    return greedy_decoding(logits, positions, slots * 7919 % VOCABULARY, passes)


if __name__ == "__main__":
    main(variants)
