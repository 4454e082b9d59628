"""Measures one row."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Optional

from . import namespace
from .programs import Failure, Program, Run
from .rounds import Round, interleave
from .rows import Row
from .ucx import Installation

_AUDITION_PASSES = 3
_AUDITION_OPTIONS = "--ms 50"
_ABSOLUTE_RUNS = 3


@dataclass
class Result:
    row: Row
    headway: Optional[float] = None
    ucx: Optional[float] = None
    ratio: Optional[float] = None
    rounds: list[Round] = field(default_factory=list)
    too_few_rounds: bool = False
    # As UCX reported them in the runs that count.
    ucx_version: str = ""
    ucx_transport: str = ""
    ucx_settings: str = ""
    floor: str = ""
    notes: list[str] = field(default_factory=list)
    failure: str = ""

    @property
    def met(self) -> Optional[bool]:
        target = self.row.target
        value = self.headway if self.row.absolute else self.ratio
        if target is None or value is None:
            return None
        if self.row.absolute:
            return value < target
        return self.row.metric.cost(value) <= self.row.metric.cost(target)

    def credit(self, run: Run, settings: str = "") -> None:
        self.ucx_version = run.version
        self.ucx_transport = run.transport
        self.ucx_settings = settings


@dataclass(frozen=True)
class Bench:
    headway: Program
    limits: Program
    installations: Sequence[Installation]
    rounds: int
    # Replaces each row's own contest of settings, if not None.
    ucx_settings: Optional[str]
    # Added to every workload, for both libraries.
    options: str

    def measure(self, row: Row) -> Result:
        result = Result(row)
        try:
            with namespace.congestion_control(row.congestion_control):
                if row.absolute:
                    self._measure_absolute(result)
                elif self.installations:
                    self._compare(result)
                else:
                    result.headway = median(
                        self._figure(self.headway, row, row.workloads[0])
                        for _ in range(self.rounds))
                if row.floor:
                    result.floor = self._floor(row.floor)
        except (Failure, OSError) as failure:
            result.failure = str(failure)
        return result

    def _floor(self, key: str) -> str:
        _, value, unit, *_ = self.limits.output([key]).split()
        return f"{float(value):.3g} {unit.replace('us', 'µs')} {key}"

    def _run(self, program: Program, row: Row, workload: str) -> Run:
        return program.run(f"{workload} {self.options}", row.transport)

    def _figure(self, program: Program, row: Row, workload: str) -> float:
        return self._run(program, row, workload).figures[row.metric.figure]

    def _compare(self, result: Result) -> None:
        row = result.row
        ours = row.workloads[0]
        theirs = row.ucx_workload or ours
        series = interleave(
            lambda: self._run(self.headway, row, ours),
            lambda program: self._run(program, row, theirs),
            [self._audition(installation, result, theirs)
             for installation in self.installations],
            row.metric, self.rounds)
        counted = series.kept or series.rounds
        result.headway = median(one.headway for one in counted)
        result.ucx = median(one.rival for one in counted)
        result.ratio = median(one.ratio for one in counted)
        result.rounds = series.rounds
        result.too_few_rounds = len(series.kept) < self.rounds
        result.credit(series.latest, series.program.settings)
        if theirs != ours:
            same = self._figure(series.program, row, ours)
            result.notes.append(
                f"UCX's receiver polls; when it computes, UCX takes "
                f"{same:.3g} {row.metric.unit}")

    def _audition(self, installation: Installation, result: Result,
                  workload: str) -> Program:
        """Tries the row's settings in turn, and returns the best."""
        row = result.row
        if self.ucx_settings is not None or not row.tunings:
            return installation.tuned(self.ucx_settings or "")
        scores: dict[str, list[float]] = {
            settings: [] for settings in ("", *row.tunings)}
        for _ in range(_AUDITION_PASSES):
            for settings in list(scores):
                try:
                    scores[settings].append(self._figure(
                        installation.tuned(settings), row,
                        f"{workload} {_AUDITION_OPTIONS}"))
                except Failure:
                    if not settings:
                        raise
                    del scores[settings]
                    result.notes.append(
                        f"UCX {installation.version} fails with {settings}")
        return installation.tuned(min(
            scores, key=lambda key: row.metric.cost(median(scores[key]))))

    def _measure_absolute(self, result: Result) -> None:
        """UCX sets no target here, so it runs once, for scale."""
        row = result.row
        figures = {
            workload: max(self._figure(self.headway, row, workload)
                          for _ in range(_ABSOLUTE_RUNS))
            for workload in row.workloads}
        result.headway = max(figures.values())
        if len(figures) > 1:
            result.notes.append("Headway: " + "; ".join(
                f"{value:.3g} {row.metric.unit} in `{workload}`"
                for workload, value in figures.items()))
        if self.installations:
            program = self.installations[0].tuned(self.ucx_settings or "")
            runs = [self._run(program, row, one) for one in row.workloads]
            result.ucx = max(run.figures[row.metric.figure] for run in runs)
            result.credit(runs[0], program.settings)
