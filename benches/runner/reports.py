"""The reports beside the main table. They are about our schedules alone."""

import itertools
import math
import statistics
import tempfile
from collections.abc import Iterator

from .ours import Binary
from .suite import CASES, Case, Row

TITLES = {
    "lifecycle": "From building a graph to warm launches, and the launches after which it has paid",
    "updates": "Each kind of update, and a launch after it",
    "shapes": "A request whose length changes every few launches",
    "arrivals": "Requests at a fixed rate, as a share of what the schedule can serve",
    "costs": "Costs beside the launch itself",
    "statements": "Each statement ten times, in microseconds for the launch",
    "attention": "Fused attention beside three kernels, in microseconds for one layer",
    "interfaces": "Each interface beside plain cudarc or plain Rust",
    "survey": "Generated programs, in microseconds for a launch",
}


def run(name: str, binary: Binary, cases: list[Case], systems: list[str]) -> Iterator[Row]:
    if name == "lifecycle":
        return lifecycle(binary, cases, systems)
    rows = binary.run(name, "--reports", name, "--systems", ",".join(systems))
    return map(judged, itertools.chain(rows, instantiating_cg(binary, systems))) if name == "costs" else rows


def survey(binary: Binary, seed: int) -> list[Row]:
    """A process for each program, as in the main table. A number past the last program gives no rows."""
    selection = ["--reports", "survey", "--seed", str(seed), "--sizes"]
    programs = (list(binary.run(f"survey {number}", *selection, str(number))) for number in itertools.count(1))
    return [row for rows in itertools.takewhile(bool, programs) for row in rows]


def compared(survey_rows: list[Row]) -> list[Row]:
    """Each program on one line, the worst first, and then the geometric mean of the gains."""
    lines: list[Row] = []
    for number, rows in itertools.groupby(survey_rows, key=lambda row: row["size"]):
        systems = {row["system"]: row for row in rows}
        ours, plain = systems["optimized"], systems["as-written"]
        times = {"optimized": ours["median_us"], "as-written": plain["median_us"]}
        gain = plain["median_us"] / ours["median_us"]
        lines.append(
            {"number": number, "elements": ours["elements"], **times, "gain": gain, "program": ours["program"]}
        )
    lines.sort(key=lambda line: line["gain"])
    return [*lines, {"gain": statistics.geometric_mean(line["gain"] for line in lines), "program": "geometric mean"}]


def judged(cost: Row) -> Row:
    return (
        cost if cost["limit"] is None else cost | {"verdict": "met" if cost["measured"] <= cost["limit"] else "MISSED"}
    )


def instantiating_cg(binary: Binary, systems: list[str]) -> Iterator[Row]:
    case = next(case for case in CASES if case.workload == "cg")
    for system in (system for system in systems if system != "eager"):
        row = cold_then_warm(binary, case, system)
        for cache, limit in ("cold", 300.0), ("warm", 10.0):
            cost = f"ms to instantiate cg, {cache}"
            yield {"system": system, "cost": cost, "measured": row[f"{cache}_us"] / 1e3, "limit": limit}


def lifecycle(binary: Binary, cases: list[Case], systems: list[str]) -> Iterator[Row]:
    """Each workload at the smallest of its selected sizes, but none that takes minutes or that talks to the host."""
    left_out: tuple[str, ...] = ("gpt2-medium", "prefill", "serve", "frames")
    left_out += tuple(case.workload for case in cases if case.workload.startswith(("llama", "smollm")))
    for workload in dict.fromkeys(case.workload for case in cases if case.workload not in left_out):
        case = min((case for case in cases if case.workload == workload), key=lambda case: case.size)
        rows = {system: cold_then_warm(binary, case, system) for system in systems}
        for system, row in rows.items():
            for rival in {"optimized": ("eager", "as-written"), "as-written": ("eager",)}.get(system, ()):
                if rival in rows:
                    row[f"beats_{rival}"] = " / ".join(break_even(row, rows[rival], it) for it in ("cold", "warm"))
            yield row


def cold_then_warm(binary: Binary, case: Case, system: str) -> Row:
    """Two fresh processes share a driver's cache that starts empty."""
    with tempfile.TemporaryDirectory() as cache:
        env = {"CUDA_CACHE_PATH": cache, "CUDA_CACHE_DISABLE": "0"}
        (cold,) = binary.measure([case], [system], "--reports", "lifecycle", env=env)
        (warm,) = binary.measure([case], [system], "--reports", "lifecycle", env=env)
    row: Row = {}
    for column, value in warm.items():
        row |= {"cold_us": cold[column], "warm_us": value} if column == "instantiate_us" else {column: value}
    return row


def break_even(row: Row, rival: Row, cache: str) -> str:
    """The number of launches from which instantiating and launching takes no longer in all than the rival does."""
    behind = row[f"{cache}_us"] + row["first_us"] - rival[f"{cache}_us"] - rival["first_us"]
    gain = rival["median_us"] - row["median_us"]
    return str(1 + max(0, math.ceil(behind / gain))) if gain > 0 else "never"
