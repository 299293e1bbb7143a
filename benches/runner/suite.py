"""The cases and systems of `suite.json`, and how sizes are written."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

KI = 1 << 10
MI = 1 << 20
BENCHES = Path(__file__).resolve().parent.parent

Row = dict[str, Any]
"""One JSON line from a program."""


class Failure(Exception):
    """Something that fails the run."""


@dataclass(frozen=True)
class Case:
    workload: str
    size: int
    passes: int


_SUITE = json.loads((BENCHES / "suite.json").read_text())
GROUPS: dict[str, list[str]] = _SUITE["systems"]
SYSTEMS = [system for group in GROUPS.values() for system in group]
CASES = [Case(entry["workload"], size, entry["passes"]) for entry in _SUITE["cases"] for size in entry["sizes"]]
WORKLOADS = list(dict.fromkeys(case.workload for case in CASES))


def parse_size(text: str) -> int:
    for suffix, unit in ("Ki", KI), ("Mi", MI):
        if text.endswith(suffix):
            return int(text.removesuffix(suffix)) * unit
    return int(text)


def format_size(size: int) -> str:
    for suffix, unit in ("Mi", MI), ("Ki", KI):
        if size % unit == 0:
            return f"{size // unit}{suffix}"
    return str(size)


def by_case(rows: list[Row]) -> dict[tuple[str, int], dict[str, Row]]:
    """Each workload and size, with its rows by system, all in the suite's order."""
    cases: dict[tuple[str, int], dict[str, Row]] = {}
    for row in sorted(rows, key=lambda r: (WORKLOADS.index(r["workload"]), r["size"], SYSTEMS.index(r["system"]))):
        cases.setdefault((row["workload"], row["size"]), {})[row["system"]] = row
    return cases
