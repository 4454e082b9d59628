"""Measures one row."""

import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Optional

from . import namespace
from .programs import Failure, Program, Rival, Run
from .rounds import Round, interleave
from .rows import Row


def quantity(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:#.3g}"


@dataclass
class Result:
    row: Row
    headway: Optional[float] = None
    rival: Optional[float] = None
    ratio: Optional[float] = None
    # Headway's figure less the rival's, in a row that asks for it.
    excess: Optional[float] = None
    rounds: list[Round] = field(default_factory=list)
    too_few_rounds: bool = False
    # As the rival reported them in the runs that count.
    rival_library: str = ""
    rival_version: str = ""
    rival_transport: str = ""
    rival_settings: str = ""
    floor: str = ""
    notes: list[str] = field(default_factory=list)
    failure: str = ""

    @property
    def met(self) -> Optional[bool]:
        target = self.row.target
        value = (self.headway if self.row.absolute
                 else self.excess if self.row.by_difference else self.ratio)
        if target is None or value is None:
            return None
        if value == target:
            return not self.row.strict
        return self.row.metric.cost(value) < self.row.metric.cost(target)

    def score(self, rounds: list[Round], wanted: int) -> None:
        kept = [one for one in rounds if one.steady]
        counted = kept or rounds
        self.headway = median(one.headway for one in counted)
        self.rival = median(one.rival for one in counted)
        self.ratio = median(one.ratio for one in counted)
        if self.row.by_difference:
            self.excess = median(one.headway - one.rival for one in counted)
        self.rounds = rounds
        self.too_few_rounds = len(kept) < wanted

    def credit(self, run: Run, settings: str = "") -> None:
        self.rival_library = run.library
        self.rival_version = run.version
        self.rival_transport = run.transport
        self.rival_settings = settings

    def mention(self, run: Run, value: float) -> None:
        """Notes a beaten rival, unless it is a version of the better one."""
        if run.library != self.rival_library:
            self.notes.append(f"{run.library} {run.version}: "
                              f"{quantity(value)} {self.row.metric.unit}")


@dataclass(frozen=True)
class Bench:
    """The programs that share one source of workloads."""

    headway: Program
    # Only rows with a floor need it.
    limits: Optional[Program]
    rivals: Sequence[Rival]
    rounds: int
    # Replaces each row's own contest of settings, if not None.
    settings: Optional[str]
    # Added to every workload, for every library.
    options: str
    # The rival in a row against itself, where that is not `headway`.
    itself: Optional[Program] = None
    # The length of each run that tries out settings.
    audition_ms: int = 50
    audition_passes: int = 3
    absolute_runs: int = 3
    # For each round that is wanted. After that no discarded one is made up for.
    seconds_per_round: float = 2.0

    def measure(self, row: Row) -> Result:
        result = Result(row)
        try:
            with namespace.congestion_control(row.congestion_control):
                if row.absolute:
                    self._measure_absolute(result)
                elif self.rivals or row.against_itself:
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
        assert self.limits is not None
        _, value, unit, *_ = self.limits.output([key]).split()
        return f"{float(value):.3g} {unit.replace('us', 'µs')} {key}"

    def _run(self, program: Program, row: Row, workload: str) -> Run:
        return program.run(f"{workload} {self.options}", row.transport)

    def _figure(self, program: Program, row: Row, workload: str) -> float:
        return row.metric.of(self._run(program, row, workload))

    def _compare(self, result: Result) -> None:
        row = result.row
        ours = row.workloads[0]
        theirs = row.rival_workload or ours
        programs = [self.itself or self.headway] if row.against_itself else [
            self._audition(rival, result, theirs) for rival in self.rivals]
        series, *beaten = interleave(
            lambda: self._run(self.headway, row, ours),
            lambda program: self._run(program, row, theirs),
            programs, row.metric, self.rounds,
            self.rounds * self.seconds_per_round)
        result.score(series.rounds, self.rounds)
        if row.against_itself:
            result.notes.append(f"The rival is Headway itself, in `{theirs}`")
            return
        result.credit(series.latest, series.program.settings)
        for other in beaten:
            result.mention(other.latest, other.figure)
        if theirs != ours:
            same = self._figure(series.program, row, ours)
            result.notes.append(
                f"UCX's receiver polls; when it computes, UCX takes "
                f"{same:.3g} {row.metric.unit}")

    def _audition(self, rival: Rival, result: Result,
                  workload: str) -> Program:
        """Tries the row's settings in turn, and returns the best."""
        row = result.row
        if self.settings is not None or not row.tunings:
            return rival.program.tuned(self.settings or "")
        scores: dict[str, list[float]] = {
            settings: [] for settings in ("", *row.tunings)}
        for _ in range(self.audition_passes):
            for settings in list(scores):
                try:
                    scores[settings].append(self._figure(
                        rival.program.tuned(settings), row,
                        f"{workload} --ms {self.audition_ms}"))
                except Failure:
                    if not settings:
                        raise
                    del scores[settings]
                    name = f"{rival.library} {rival.version}".rstrip()
                    result.notes.append(f"{name} fails with {settings}")
        return rival.program.tuned(min(
            scores, key=lambda key: row.metric.cost(median(scores[key]))))

    def _measure_absolute(self, result: Result) -> None:
        """No rival sets a target here, so each library runs once, for scale."""
        row = result.row
        figure = row.metric.of
        runs = {
            workload: max((self._run(self.headway, row, workload)
                           for _ in range(self.absolute_runs)), key=figure)
            for workload in row.workloads}
        ours = max(runs.values(), key=figure)
        result.headway = figure(ours)
        if len(runs) > 1:
            result.notes.append("Headway: " + "; ".join(
                f"{figure(run):.3g} {row.metric.unit} in `{workload}`"
                for workload, run in runs.items()))
        result.notes.extend(
            f"{label}: {row.metric.show(quantity(ours.figures[name]))}"
            for name, label in row.details)

        worst: dict[str, Run] = {}
        for rival in self.rivals:
            if rival.library not in worst:
                program = rival.program.tuned(self.settings or "")
                worst[rival.library] = max(
                    (self._run(program, row, one) for one in row.workloads),
                    key=figure)
        if worst:
            best = min(worst.values(), key=figure)
            result.rival = figure(best)
            result.credit(best, self.settings or "")
            for run in worst.values():
                result.mention(run, figure(run))


def measure_all(measure: Callable[[Row], Result],
                rows: Sequence[Row]) -> list[Result]:
    """Measures each row in turn, and says how far it has got."""
    results = []
    for number, row in enumerate(rows, 1):
        start = time.monotonic()
        results.append(measure(row))
        print(f"[{number}/{len(rows)}] {row.transport or row.table} {row.key}: "
              f"{time.monotonic() - start:.0f} s", file=sys.stderr)
    return results
