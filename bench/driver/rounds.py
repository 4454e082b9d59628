"""Interleaved rounds of a rival, Headway, and the rival again."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import median

from .programs import Program, Run
from .rows import Metric

# The rival's two runs may differ by this much before a round is discarded.
TOLERANCE = 0.15
# Rounds beyond those asked for end at this multiple.
_MOST_ROUNDS = 3
# A rival this far behind another after this many rounds is not the better.
_HOPELESS = 1.3
_TRIAL_ROUNDS = 3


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
class Series:
    """The rounds against one rival."""

    program: Program
    latest: Run
    rounds: list[Round] = field(default_factory=list)

    @property
    def kept(self) -> list[Round]:
        return [one for one in self.rounds if one.steady]


def interleave(headway: Callable[[], Run], rival: Callable[[Program], Run],
               rivals: Sequence[Program], metric: Metric, wanted: int,
               seconds: float) -> list[Series]:
    """Keeps `wanted` rounds if it can, and gives each series, best first.

    The run that ends one round also starts the next. No round beyond
    `wanted` starts after `seconds`.
    """
    deadline = time.monotonic() + seconds
    entered = [Series(program, rival(program)) for program in rivals]
    racing = list(entered)

    def cost(series: Series) -> float:
        return metric.cost(median(one.rival for one in series.rounds))

    for done in range(1, wanted * _MOST_ROUNDS + 1):
        ours = metric.of(headway())
        for series in racing:
            before = metric.of(series.latest)
            series.latest = rival(series.program)
            after = metric.of(series.latest)
            series.rounds.append(Round(before, ours, after))
        racing.sort(key=cost)
        if done >= _TRIAL_ROUNDS:
            racing = [series for series in racing
                      if cost(series) <= cost(racing[0]) * _HOPELESS]
        if len(racing[0].kept) >= wanted:
            break
        if done >= wanted and time.monotonic() > deadline:
            break
    return [racing[0], *(one for one in entered if one is not racing[0])]
