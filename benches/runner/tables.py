"""Tables as text."""

from .suite import SYSTEMS, Row, by_case, format_size


def cell(column: str, value: object) -> str:
    if value is None:
        return "-"
    if column == "size" and isinstance(value, int):
        return format_size(value)
    if isinstance(value, float):
        return f"{value:.{0 if abs(value) >= 1000 else 1 if abs(value) >= 10 else 2}f}"
    return str(value)


def show(title: str, rows: list[Row]) -> None:
    """Prints a column for each key: text to the left, and numbers to the right."""
    if not rows:
        return
    columns = []
    for name in dict.fromkeys(name for row in rows for name in row):
        cells = [name, *(cell(name, row.get(name)) for row in rows)]
        align = str.ljust if any(isinstance(row.get(name), str) for row in rows) else str.rjust
        columns.append([align(text, max(map(len, cells))) for text in cells])
    print(f"\n{title}")
    for line in zip(*columns, strict=True):
        print("  ".join(line).rstrip())


def medians(rows: list[Row]) -> list[Row]:
    ran = [system for system in SYSTEMS if any(row["system"] == system for row in rows)]
    return [
        {"workload": workload, "size": size} | {system: systems.get(system, {}).get("median_us") for system in ran}
        for (workload, size), systems in by_case(rows).items()
    ]
