"""Runs every system on every workload, checks that their results agree, and reports their times.

With no filter, this makes the main table and every report. `--reports` makes only those reports, and any other filter
only the main table.
"""

import argparse
import json
import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from . import builds, ours, reports, tables, targets
from .agreement import disagreements
from .peers import PEERS
from .suite import CASES, GROUPS, SYSTEMS, WORKLOADS, Case, Failure, Row, parse_size

RESULT_KEYS = ("workload", "size", "system", "median_us", "p99_us")


def names(known: list[str], groups: dict[str, list[str]]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        chosen = [name for word in text.split(",") for name in groups.get(word, [word])]
        if unknown := [name for name in chosen if name not in known]:
            raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join([*groups, *known])}")
        return [name for name in known if name in chosen]

    return parse


def sizes(text: str) -> list[int]:
    return [parse_size(word) for word in text.split(",")]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--workloads", type=names(WORKLOADS, {}), help=",".join(WORKLOADS))
    add("--sizes", type=sizes, help="those of suite.json to run, such as 1024,64Ki,1Mi")
    add("--systems", type=names(SYSTEMS, GROUPS), help=f"{','.join(SYSTEMS)}, or the groups {','.join(GROUPS)}")
    add("--reports", type=names(list(reports.TITLES), {"all": list(reports.TITLES)}), help=",".join(reports.TITLES))
    add("--seconds", type=float, default=0.05, help="how long to sample each time (default: %(default)s)")
    add("--seed", type=int, default=0, help="which programs the survey makes (default: %(default)s)")
    add("--bin", type=Path, help="the Rust binary (default: build it with cargo)")
    add("--out", type=Path, default=Path("results.json"), help="the results file (default: %(default)s)")
    add("--plot", type=Path, metavar="IMAGE", help="measure nothing, and draw the results file")
    add("--builds", action="store_true", help="measure only compile times, beside a project on plain cudarc")
    return parser.parse_args()


@contextmanager
def noting(failures: list[str]) -> Iterator[None]:
    """One program's failure does not cost the others' results."""
    try:
        yield
    except Failure as failure:
        failures.append(str(failure))


def main_table(
    binary: ours.Binary | None, cases: list[Case], systems: list[str], seconds: float, failures: list[str]
) -> list[Row]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        commands = {peer: pool.submit(peer.build) for peer in PEERS if all(peer.share(cases, systems))}
    rows: list[Row] = []
    # A process for each workload and program, since one graph can leave the driver slower for all later ones.
    for workload in dict.fromkeys(case.workload for case in cases):
        own = [case for case in cases if case.workload == workload]
        if binary:
            with noting(failures):
                rows += binary.measure(own, [system for system in systems if system in GROUPS["ours"]])
        for peer, command in commands.items():
            if workload in peer.workloads:
                with noting(failures):
                    rows += peer.measure(command.result(), own, systems, seconds)
    failures += disagreements(rows)
    tables.show("Median microseconds for one launch", tables.medians(rows))
    tables.show("Targets, as the peer's median over ours", targets.verdicts(rows))
    return rows


def measure(options: argparse.Namespace, failures: list[str]) -> None:
    cases = [case for case in CASES if case.workload in (options.workloads or WORKLOADS)]
    cases = [case for case in cases if options.sizes is None or case.size in options.sizes]
    systems = options.systems or SYSTEMS
    schedules = [system for system in systems if system in GROUPS["ours"]]
    has_peers = not options.reports and any(all(peer.share(cases, systems)) for peer in PEERS)
    if not cases or not (schedules or has_peers):
        raise Failure("the filter selects nothing; suite.json lists the cases")
    binary = ours.Binary((options.bin or ours.build()).resolve(), options.seconds) if schedules else None

    details: dict[str, list[Row]] = {}
    rows: list[Row] = []
    if not options.reports:
        rows = main_table(binary, cases, systems, options.seconds, failures)
        write_results(options.out, rows)
        details["samples"] = [{key: value for key, value in row.items() if key != "sketch"} for row in rows]
    is_filtered = options.workloads or options.sizes or options.systems
    for name in options.reports or ([] if is_filtered else reports.TITLES):
        assert binary
        details[name] = []
        with noting(failures):
            if name == "survey":
                surveyed = reports.survey(binary, options.seed)
                write_results(options.out, rows + surveyed)
                details[name] += reports.compared(surveyed)
            else:
                details[name] += reports.run(name, binary, cases, schedules)
        tables.show(reports.TITLES[name], details[name])
    write(options.out.with_suffix(".reports.json"), details)


def write_results(path: Path, rows: list[Row]) -> None:
    write(path, [{key: row[key] for key in RESULT_KEYS} for row in rows])


def write(path: Path, value: object) -> None:
    path.write_text(json.dumps(value, indent=1) + "\n")


def main() -> int:
    options = arguments()
    failures: list[str] = []
    with noting(failures):
        if options.plot:
            from . import plot

            plot.draw(
                [row for row in json.loads(options.out.read_text()) if row["workload"] in WORKLOADS], options.plot
            )
        elif options.builds:
            tables.show("Seconds for cargo build", builds.measure())
        else:
            measure(options, failures)
    sys.stdout.flush()
    for failure in failures:
        print(f"error: {failure}", file=sys.stderr)
    return 1 if failures else 0
