"""Interleaved rounds of a rival, Headway, and the rival again."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Generic, TypeVar

from .programs import Program, Run
from .rows import Metric

# The rival's two runs may differ by this much before a round is discarded.
TOLERANCE = 0.15
# Rounds beyond those asked for end at this multiple.
_MOST_ROUNDS = 3
# A rival this far behind another after this many rounds is not the better.
HOPELESS = 1.3
_TRIAL_ROUNDS = 3

_Rival = TypeVar("_Rival")


@dataclass(frozen=True)
class Round:
    before: float
    headway: float
    after: float

    @property
    def rival(self) -> float:
        return (self.before + self.after) / 2

    @property
    def ratio(self) -> float:
        return self.headway / self.rival

    @property
    def steady(self) -> bool:
        low, high = sorted((self.before, self.after))
        return high <= low * (1 + TOLERANCE)


@dataclass
class Series(Generic[_Rival]):
    """The rounds against one rival."""

    program: _Rival
    latest: Run
    rounds: list[Round] = field(default_factory=list)
    # It sat out the last round, so `latest` is too old to start one.
    rested: bool = False

    @property
    def kept(self) -> list[Round]:
        return [one for one in self.rounds if one.steady]

    @property
    def figure(self) -> float:
        return median(one.rival for one in self.rounds)


class Race(Generic[_Rival]):
    """One row's rounds. The run that ends one round also starts the next."""

    def __init__(self, metric: Metric, wanted: int,
                 entered: Sequence[Series[_Rival]]) -> None:
        self._metric = metric
        self._wanted = wanted
        self._entered = entered
        self.racing = list(entered)
        self._resting: list[Series[_Rival]] = []

    def record(self, headway: Run, rival: Callable[[_Rival], Run]) -> None:
        """Ends a round, with a run of each rival that is still racing."""
        figure = self._metric.of
        for series in self.racing:
            before = figure(series.latest)
            series.latest = rival(series.program)
            if not series.rested:
                series.rounds.append(
                    Round(before, figure(headway), figure(series.latest)))
        # One that fell behind comes back if the leader does no better later.
        everyone = sorted(self.racing + self._resting, key=self._cost)
        for series in everyone:
            series.rested = series in self._resting
        self.racing = [
            series for series in everyone
            if len(series.rounds) < _TRIAL_ROUNDS
            or self._cost(series) <= self._cost(everyone[0]) * HOPELESS]
        self._resting = [one for one in everyone if one not in self.racing]

    def is_over(self, deadline: float) -> bool:
        """No round beyond those wanted starts after `deadline`."""
        if not self.racing:
            return True
        leader = self.racing[0]
        done = len(leader.rounds)
        return (len(leader.kept) >= self._wanted
                or done >= self._wanted * _MOST_ROUNDS
                or (done >= self._wanted and time.monotonic() > deadline))

    def standings(self) -> list[Series[_Rival]]:
        """Each series that has a round, best first."""
        return sorted(
            (series for series in self._entered if series.rounds),
            key=lambda one: (one not in self.racing, self._cost(one)))

    def _cost(self, series: Series[_Rival]) -> float:
        return self._metric.cost(series.figure)


def interleave(headway: Callable[[], Run], rival: Callable[[Program], Run],
               rivals: Sequence[Program], metric: Metric, wanted: int,
               seconds: float) -> list[Series[Program]]:
    """Keeps `wanted` rounds if it can, and gives each series, best first."""
    deadline = time.monotonic() + seconds
    race = Race(metric, wanted,
                [Series(program, rival(program)) for program in rivals])
    while not race.is_over(deadline):
        race.record(headway(), rival)
    return race.standings()
