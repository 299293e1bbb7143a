"""Running the programs that measure."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from .suite import Failure, Row


def json_lines(
    label: str, command: Sequence[str | Path], cwd: Path | None = None, env: Mapping[str, str] | None = None
) -> Iterator[Row]:
    """What a program prints. If it then fails, the lines so far have still been yielded."""
    start = time.monotonic()
    env = {**os.environ, **(env or {})}
    try:
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True, cwd=cwd, env=env, check=False)
    except OSError as error:
        raise Failure(f"{label}: {error}") from error
    print(f"{label}: {time.monotonic() - start:.1f} s", file=sys.stderr)
    for line in done.stdout.splitlines():
        if line.startswith("{"):
            yield json.loads(line)
        else:
            print(line, file=sys.stderr)
    if done.returncode != 0:
        raise Failure(f"{label} ended with status {done.returncode}")
