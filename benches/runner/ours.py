"""The Rust binary."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from .process import json_lines
from .suite import BENCHES, Case, Row


def build() -> Path:
    command = ["cargo", "bench", "--bench", "graphs", "--no-run", "--message-format=json-render-diagnostics"]
    artifacts = [message for message in json_lines("cargo", command, cwd=BENCHES.parent) if message.get("executable")]
    return Path(artifacts[-1]["executable"])


@dataclass(frozen=True)
class Binary:
    path: Path
    seconds: float

    def measure(
        self, cases: list[Case], systems: list[str], *options: str, env: Mapping[str, str] | None = None
    ) -> Iterator[Row]:
        workloads = ",".join(dict.fromkeys(case.workload for case in cases))
        sizes = ",".join(dict.fromkeys(str(case.size) for case in cases))
        selection = ["--workloads", workloads, "--sizes", sizes, "--systems", ",".join(systems)]
        return self.run(f"{workloads} ({', '.join(systems)})", *selection, *options, env=env)

    def run(self, label: str, *options: str, env: Mapping[str, str] | None = None) -> Iterator[Row]:
        return json_lines(label, [self.path, "--bench", "--seconds", str(self.seconds), *options], env=env)
