"""Results as a table, as Markdown and as JSON."""

import json
from collections.abc import Sequence
from typing import Optional

from .measure import Result
from .rounds import TOLERANCE
from .rows import Row

_HEADINGS = ("Workload", "Over", "Headway", "UCX", "Ratio", "Target",
             "Result", "Kept", "Floor")


def _quantity(value: Optional[float], unit: str) -> str:
    if value is None:
        return "-"
    return (f"{value:.0f}" if value >= 100 else f"{value:#.3g}") + unit


def _target(row: Row) -> str:
    if row.target is None:
        return "-"
    if row.absolute:
        return f"< {row.target:g} {row.metric.unit}"
    return f"{'≥' if row.metric.higher_is_better else '≤'} {row.target:g}×"


def _verdict(result: Result) -> str:
    if result.failure:
        return "FAILED"
    if result.met is None:
        return "-"
    doubt = "?" if result.too_few_rounds else ""
    return ("met" if result.met else "missed") + doubt


def _cells(result: Result) -> tuple[str, ...]:
    row = result.row
    kept = sum(one.steady for one in result.rounds)
    return (row.title, row.transport,
            _quantity(result.headway, f" {row.metric.unit}"),
            _quantity(result.ucx, f" {row.metric.unit}"),
            _quantity(result.ratio, "×"), _target(row), _verdict(result),
            f"{kept}/{len(result.rounds)}" if result.rounds else "-",
            result.floor or "-")


def _notes(results: Sequence[Result]) -> list[str]:
    lines = []
    for result in results:
        notes = list(result.notes)
        if result.ucx_version:
            notes.insert(
                0, f"UCX {result.ucx_version} over {result.ucx_transport}, "
                f"{result.ucx_settings or 'untuned'}")
        if result.too_few_rounds:
            notes.append("Too few rounds were kept")
        if result.failure:
            notes.append(result.failure)
        if notes:
            lines.append(f"- {result.row.key}, {result.row.transport}: "
                         + ". ".join(notes))
    if any(result.too_few_rounds for result in results):
        lines.append(
            f"- A `?` marks a row in which UCX's runs too often differed by "
            f"over {TOLERANCE:.0%}. If no round was kept, all count.")
    return lines


def as_text(setting: str, results: Sequence[Result]) -> str:
    table = [_HEADINGS, *map(_cells, results)]
    widths = [max(map(len, column)) for column in zip(*table)]
    lines = ["  ".join(map(str.ljust, cells, widths)).rstrip()
             for cells in table]
    return "\n".join([setting, "", *lines, "", *_notes(results)])


def as_markdown(setting: str, results: Sequence[Result]) -> str:
    table = [_HEADINGS, ["---"] * len(_HEADINGS), *map(_cells, results)]
    lines = [f"| {' | '.join(cells)} |" for cells in table]
    return "\n".join([setting, "", *lines, "", *_notes(results)])


def as_json(setting: str, results: Sequence[Result]) -> str:
    rows = [{
        **vars(result),
        "row": result.row.key,
        "transport": result.row.transport,
        "unit": result.row.metric.unit,
        "target": result.row.target,
        "met": result.met,
        "rounds": [{**vars(one), "kept": one.steady} for one in result.rounds],
    } for result in results]
    return json.dumps({"setting": setting, "rows": rows}, indent=2)
