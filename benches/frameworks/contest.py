"""Times each variant of a case, and prints the fastest as one JSON line."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from .data import sketch

WARM_UPS = 2
LEAST_LAUNCHES = 7
MOST_LAUNCHES = 2000


@dataclass(frozen=True)
class Variant:
    name: str
    launch: Callable[[], object]
    """Returns when the GPU has finished."""
    outcome: Callable[[], tuple[NDArray[Any], int]]
    """The answer, and the number of passes."""
    units: int = 1
    """What the time of a launch is divided by."""


def sample(variant: Variant, seconds: float) -> dict[str, Any]:
    for _ in range(WARM_UPS):
        variant.launch()
    times: list[float] = []
    while len(times) < LEAST_LAUNCHES or (len(times) < MOST_LAUNCHES and sum(times) < seconds * 1e6):
        start = time.perf_counter()
        variant.launch()
        times.append((time.perf_counter() - start) * 1e6)
    times.sort()
    answer, passes = variant.outcome()
    return {
        "variant": variant.name,
        "median_us": times[len(times) // 2] / variant.units,
        "p99_us": times[int(len(times) * 0.99)] / variant.units,
        "launches": len(times),
        "passes": passes,
        "sketch": sketch(answer),
    }


def main(variants: Callable[[str, int, int], Iterator[Variant]]) -> None:
    """The arguments are SECONDS SYSTEM (WORKLOAD SIZE PASSES)..., as for the peers in C++."""
    seconds, system, *words = sys.argv[1:]
    for workload, size, passes in zip(words[::3], words[1::3], words[2::3], strict=True):
        samples = [sample(variant, float(seconds)) for variant in variants(workload, int(size), int(passes))]
        best = min(samples, key=lambda it: it["median_us"])
        print(json.dumps({"workload": workload, "size": int(size), "system": system} | best), flush=True)
