"""Reads and checks the provider's report: an MPI that cannot use Headway falls back silently."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

Process = tuple[str, int]  # A host's name and a pid.


@dataclass
class Traffic:
    """What Headway carried for one process, over all its domains. Keys are transports."""

    sent: Counter[str] = field(default_factory=Counter)
    received: Counter[str] = field(default_factory=Counter)
    accesses: Counter[str] = field(default_factory=Counter)

    @property
    def transports(self) -> set[str]:
        return set(self.sent + self.received + self.accesses)


@dataclass(frozen=True)
class Moved:
    """The least that a process gave its MPI to move."""

    sent: int = 0
    received: int = 0
    accesses: int = 0  # Puts, gets and atomics.


def _records(text: str, start: str) -> list[tuple[Process, dict[str, str]]]:
    lines = re.findall(rf"{start}: (host=.*)", text)
    records = [dict(re.findall(r"(\w+)=(\S*)", line)) for line in lines]
    return [((each["host"], int(each["pid"])), each) for each in records]


def read_report(text: str) -> dict[Process, Traffic]:
    report: dict[Process, Traffic] = {}
    for process, record in _records(text, "headway"):
        traffic, transport = report.setdefault(process, Traffic()), record["transport"]
        traffic.sent[transport] += int(record["bytes_sent"])
        traffic.received[transport] += int(record["bytes_received"])
        traffic.accesses[transport] += int(record["accesses"])
    return report


def read_tallies(output: str) -> dict[Process, Moved]:
    """Each rank of the scenario program ends, if it passed, by printing what it moved."""
    return {
        process: Moved(*(int(record[key]) for key in ("sent", "received", "accesses")))
        for process, record in _records(output, "passed")
    }


def check_carried(traffic: Traffic, moved: Moved, transports: Collection[str]) -> None:
    """Fails unless Headway carried all of `moved`, and on none but these transports."""
    if (traffic.sent.total() < moved.sent or traffic.received.total() < moved.received
            or traffic.accesses.total() < moved.accesses):
        raise AssertionError(f"some of {moved} went round Headway, which carried {traffic}")
    if not traffic.transports <= set(transports):
        raise AssertionError(f"expected only {sorted(transports)}, but Headway carried {traffic}")
