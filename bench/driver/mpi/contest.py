"""Measures several rows at once, because a job takes so long to start."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Optional

from ..measure import Result, quantity
from ..programs import Run
from ..rounds import HOPELESS, Race, Series
from ..rows import Row
from .back_ends import BackEnd
from .jobs import Entrant, Outcome
from .rows import against_libfabric

_AUDITION_PASSES = 2
_AUDITION_OPTIONS = "--ms 25"
# An audition cannot tell settings apart that are this close.
_NOISE = 1.03
# For each round that is wanted. After that no discarded one is made up for.
_SECONDS_PER_ROUND = 7.0

Jobs = Callable[[Entrant, Sequence[str]], Outcome]


def _theirs(row: Row) -> str:
    return row.rival_workload or row.workloads[0]


@dataclass
class _Heat:
    """One row, against all the rivals or against libfabric's."""

    result: Result
    race: Race[Entrant]


@dataclass
class Contest:
    """Rows that can share a job: they have one transport and program."""

    jobs: Jobs
    headway: Entrant
    # The settings that each back end may have.
    candidates: Mapping[BackEnd, Sequence[str]]
    rounds: int
    # Why each rival dropped out of a workload.
    _failures: dict[str, dict[Entrant, str]] = field(
        default_factory=lambda: defaultdict(dict))

    def measure(self, rows: Sequence[Row]) -> tuple[list[Result], list[Result]]:
        """The results against all the rivals, and against libfabric's."""
        chosen = self._audition(rows)
        deadline = time.monotonic() + self.rounds * _SECONDS_PER_ROUND
        first = self._run_rivals(
            (entrant, _theirs(row)) for row in rows for entrant in chosen[row])

        def heat(row: Row, entrants: Iterable[Entrant]) -> _Heat:
            return _Heat(Result(row), Race(row.metric, self.rounds, [
                Series(entrant, first[entrant, _theirs(row)])
                for entrant in entrants if (entrant, _theirs(row)) in first]))

        overall = [heat(row, chosen[row]) for row in rows]
        providers = [
            heat(against_libfabric(row),
                 (one for one in chosen[row] if one.back_end.is_libfabric))
            for row in rows]
        while going := [one for one in overall + providers
                        if not (one.result.failure or one.race.is_over(deadline))]:
            self._run_round(going)

        for one in overall + providers:
            self._score(one)
        results = [one.result for one in overall]
        self._measure_alone([one for one in results
                             if one.headway is None and not one.failure])
        for row, result in zip(rows, results):
            self._annotate(result, chosen[row])
        return results, [one.result for one in providers if one.result.rounds]

    def _run_rivals(self, wanted: Iterable[tuple[Entrant, str]],
                    options: str = "") -> dict[tuple[Entrant, str], Run]:
        """Runs one job for each entrant, with all that is wanted of it."""
        plans: dict[Entrant, dict[str, str]] = defaultdict(dict)
        for entrant, workload in wanted:
            plans[entrant][f"{workload} {options}".strip()] = workload
        runs = {}
        for entrant, plan in plans.items():
            outcome = self.jobs(entrant, list(plan))
            for given, run in outcome.runs.items():
                runs[entrant, plan[given]] = run
            for given, reason in outcome.failures.items():
                self._failures[plan[given]][entrant] = reason
        return runs

    def _audition(self, rows: Sequence[Row]) -> dict[Row, list[Entrant]]:
        """Each back end under its best settings for each row."""
        chosen: dict[Row, list[Entrant]] = {row: [] for row in rows}
        for back_end, settings in self.candidates.items():
            entrants = [Entrant(back_end, one) for one in settings]
            picked: list[Entrant] = []
            for row, costs in self._try_settings(rows, entrants).items():
                if costs:
                    # Each further entrant is a further job in every round.
                    best = min(costs, key=lambda one: median(costs[one])
                               / (_NOISE if one in picked else 1))
                    picked.append(best)
                    chosen[row].append(best)
        return chosen

    def _try_settings(self, rows: Sequence[Row], entrants: Sequence[Entrant]
                      ) -> dict[Row, dict[Entrant, list[float]]]:
        """The costs of those that neither failed nor fell far behind."""
        if len(entrants) == 1:
            return {row: {entrants[0]: [1.0]} for row in rows}
        costs: dict[Row, dict[Entrant, list[float]]] = {
            row: {entrant: [] for entrant in entrants} for row in rows}
        for _ in range(min(_AUDITION_PASSES, self.rounds)):
            open_rows = [row for row in rows if len(costs[row]) > 1]
            runs = self._run_rivals(
                ((entrant, _theirs(row))
                 for row in open_rows for entrant in costs[row]),
                _AUDITION_OPTIONS)
            for row in open_rows:
                scored = {
                    entrant: [*earlier, row.metric.cost(row.metric.of(run))]
                    for entrant, earlier in costs[row].items()
                    if (run := runs.get((entrant, _theirs(row))))}
                best = min((median(own) for own in scored.values()), default=0.0)
                costs[row] = {entrant: own for entrant, own in scored.items()
                              if median(own) <= best * HOPELESS}
        return costs

    def _run_headway(self, results: Sequence[Result]) -> list[Optional[Run]]:
        workloads = [result.row.workloads[0] for result in results]
        outcome = self.jobs(self.headway, list(dict.fromkeys(workloads)))
        for result, workload in zip(results, workloads):
            if workload in outcome.failures:
                result.failure = f"Headway: {outcome.failures[workload]}"
        return [outcome.runs.get(workload) for workload in workloads]

    def _run_round(self, heats: Sequence[_Heat]) -> None:
        ours = self._run_headway([heat.result for heat in heats])
        theirs = self._run_rivals(
            (series.program, _theirs(heat.result.row))
            for heat, run in zip(heats, ours) if run
            for series in heat.race.racing)
        for heat, run in zip(heats, ours):
            if run:
                workload = _theirs(heat.result.row)
                heat.race.racing = [series for series in heat.race.racing
                                    if (series.program, workload) in theirs]
                heat.race.record(run, lambda rival: theirs[rival, workload])

    def _measure_alone(self, results: Sequence[Result]) -> None:
        figures: dict[Row, list[float]] = defaultdict(list)
        for _ in range(self.rounds):
            results = [result for result in results if not result.failure]
            for result, run in zip(results, self._run_headway(results)):
                if run:
                    figures[result.row].append(result.row.metric.of(run))
                    result.headway = median(figures[result.row])

    def _score(self, heat: _Heat) -> None:
        result = heat.result
        standings = heat.race.standings()
        if not standings:
            return
        best, *beaten = standings
        result.score(best.rounds, self.rounds)
        result.rival_library = best.program.back_end.name
        result.rival_settings = best.program.settings
        result.notes.append(f"Best: {best.program}")
        result.notes.extend(
            f"{one.program.back_end.name}: "
            f"{result.row.metric.show(quantity(one.figure))}" for one in beaten)

    def _annotate(self, result: Result, entrants: Sequence[Entrant]) -> None:
        row = result.row
        ours = row.workloads[0]
        if ours != _theirs(row) and entrants:
            runs = self._run_rivals((entrant, ours) for entrant in entrants)
            result.notes.append("Their rank polls. When it computes: " + ", ".join(
                f"{entrant.back_end.name} "
                f"{row.metric.show(quantity(row.metric.of(run)))}"
                for (entrant, _), run in runs.items()))
        result.notes.extend(
            f"{entrant} FAILED: {reason}"
            for workload in dict.fromkeys((_theirs(row), ours))
            for entrant, reason in self._failures[workload].items())
