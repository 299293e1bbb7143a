"""The plot for the docs. Only this module needs matplotlib."""

import math
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from .suite import SYSTEMS, Failure, Row, by_case, format_size

COLUMNS = 4
MARKERS = "osD^vP<>Xh*pd"
COLOURS = [*(f"C{number}" for number in range(10)), "gold", "navy", "lime"]


def draw(rows: list[Row], path: Path) -> None:
    """A panel for each workload, with each system's median over that of `optimized`, by size."""
    ratios: dict[str, dict[str, dict[int, float]]] = {}
    for (workload, size), systems in by_case(rows).items():
        if ours := systems.pop("optimized", None):
            for system, row in systems.items():
                ratios.setdefault(workload, {}).setdefault(system, {})[size] = row["median_us"] / ours["median_us"]
    if not ratios:
        raise Failure("there is nothing to plot: no case has both `optimized` and another system")

    height = math.ceil(len(ratios) / COLUMNS)
    figure = Figure(figsize=(13, 0.9 + 3 * height), layout="constrained")
    legend = {}
    for position, (workload, lines) in enumerate(ratios.items()):
        axes = figure.add_subplot(height, min(COLUMNS, len(ratios)), position + 1, title=workload)
        axes.axhline(1, color="black", linewidth=1)
        for system, line in lines.items():
            style = SYSTEMS.index(system) - 1
            (legend[system],) = axes.loglog(
                list(line), list(line.values()), color=COLOURS[style], marker=MARKERS[style], markersize=4
            )
        sizes = sorted({size for line in lines.values() for size in line})
        axes.set_xticks(sizes, [format_size(size) for size in sizes], fontsize=8)
        axes.set_ylim(bottom=min(axes.get_ylim()[0], 0.5))
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter("{x:g}×")
        axes.minorticks_off()
        axes.grid(alpha=0.25)
    names = sorted(legend, key=SYSTEMS.index)
    figure.legend([legend[name] for name in names], names, loc="outside upper center", ncols=len(names), frameon=False)
    figure.supxlabel("elements")
    figure.supylabel("median time over that of optimized")
    figure.savefig(path, dpi=110)
