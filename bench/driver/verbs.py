"""The tables over verbs: beside raw verbs, beside UCX, and Headway's costs."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from typing import Optional

from . import guest, perftest, report, ucx
from .devices import Port, Ports
from .measure import Bench, Result, measure_all
from .programs import Program, Rival
from .rows import Row
from .verbs_rows import BESIDE_RAW, BESIDE_UCX, COSTS, UCX_WRITES

ROUNDS = 5
# Under emulation a round takes seconds. These keep all rows within six minutes.
_SECONDS_PER_ROUND = 6.0
_AUDITION_PASSES = 2
_ABSOLUTE_RUNS = 2

# By default UCX has the receiver read, which on Soft-RoCE is 15 times slower.
# So there it is not even tried.
_SOFT_ROCE_SETTINGS = {"stream-1m": UCX_WRITES}

# Each program is `STEM-headway` or `STEM-ucx`.
_STEMS = {"put-stream": "bench-one-sided", "requests": "bench-verbs",
          "allocations": "bench-verbs", "connections": "bench-verbs",
          "unattended": "bench-verbs"}


def tables(options: argparse.Namespace, rows: Sequence[Row],
           machine: str) -> list[report.Table]:
    """Restarts this program in a guest, unless `options` name the devices."""
    if options.devices is None:
        guest.enter(options.programs)
    ports = Ports(*map(Port.named, options.devices))
    if not ports.are_soft_roce and not options.rows:
        # No other device counts its work requests.
        rows = [row for row in rows if row.key != "requests"]

    def program(row: Row, library: str) -> Program:
        stem = _STEMS.get(row.workloads[0].split()[0], "bench")
        return Program(options.programs.resolve() / f"{stem}-{library}",
                       options.verbose, {"BENCH_DEVICES": str(ports)},
                       ports=ports)

    def rivals(row: Row) -> list[Rival]:
        if options.alone or row in COSTS:
            return []
        if row in BESIDE_RAW:
            return perftest.find(ports, options.verbose)
        return ucx.over_verbs(program(row, "ucx"))

    def settings(row: Row) -> Optional[str]:
        if row in BESIDE_UCX and options.ucx_settings is not None:
            return str(options.ucx_settings)
        return _SOFT_ROCE_SETTINGS.get(row.key) if ports.are_soft_roce else None

    def measure(row: Row) -> Result:
        return Bench(
            program(row, "headway").required(), None, rivals(row),
            options.rounds, settings(row), options.options, audition_ms=200,
            audition_passes=min(_AUDITION_PASSES, options.rounds),
            absolute_runs=min(_ABSOLUTE_RUNS, options.rounds),
            seconds_per_round=_SECONDS_PER_ROUND).measure(row)

    results = measure_all(measure, rows)
    where = f"from {ports.leader} to {ports.follower}"
    found = [
        report.Table(setting, rival,
                     [result for result in results if result.row in part])
        for part, rival, setting in (
            (BESIDE_RAW, "Raw verbs", f"Headway beside perftest, {where}."),
            (BESIDE_UCX, "UCX", f"Headway beside UCX, {where}."),
            (COSTS, "", f"What Headway spends, {where}."))]
    first, *rest = (table for table in found if table.results)
    return [replace(first, setting=f"On {machine}. {first.setting}"), *rest]
