"""The tables under MPI, and that of the provider's overhead."""

import argparse
import os
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from .. import namespace
from ..measure import Bench, Result, measure_all
from ..programs import Failure, Program
from ..report import Table
from ..rows import Row
from . import back_ends, hpcc, installations
from .back_ends import BackEnd
from .contest import Contest, Jobs
from .installations import Mpi
from .jobs import Entrant, Launcher, ProgramJobs
from .rows import CROWD, HPCC, OVERHEAD

ROUNDS = 5
_CROWD_RANKS = 16


def tables(options: argparse.Namespace, rows: Sequence[Row],
           machine: str) -> list[Table]:
    namespace.enter()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    programs: Path = options.programs.resolve()
    found = []
    if overhead := [row for row in rows if row in OVERHEAD]:
        found.append(_overhead(options, programs, overhead, machine))
    if rest := [row for row in rows if row not in OVERHEAD]:
        mpis = installations.find(options.mpi)
        with namespace.interface(back_ends.INTERFACE):
            for mpi in mpis:
                found += _under(mpi, options, programs, rest, machine)
    if not found:
        raise Failure("hpcc is not installed for this MPI")
    return found


def _overhead(options: argparse.Namespace, programs: Path, rows: Sequence[Row],
              machine: str) -> Table:
    provider = Program(
        programs / "bench-libfabric", options.verbose,
        {"FI_PROVIDER": "headway",
         "FI_PROVIDER_PATH": str(programs.parent / "lib/libfabric")})
    native = Program(programs / "bench-headway", options.verbose)
    bench = Bench(provider.required(), None, [], options.rounds, None,
                  options.options, itself=native.required())
    return Table(f"Headway through libfabric's tagged calls, on {machine}.",
                 "Native", measure_all(bench.measure, rows), "overhead")


def _under(mpi: Mpi, options: argparse.Namespace, programs: Path,
           rows: Sequence[Row], machine: str) -> list[Table]:
    headway = Program(programs.parent / "bin/headway").required().path
    launcher = Launcher(mpi, headway, options.verbose)
    program = mpi.build(programs)
    pair = ProgramJobs(launcher, program, 2, options.options)
    # Sixteen ranks are slow to start, and HPC Challenge is slow to run.
    parts: dict[str, tuple[Jobs, int]] = {
        "two ranks": (pair, options.rounds),
        CROWD: (ProgramJobs(launcher, program, _CROWD_RANKS, options.options),
                max(1, options.rounds // 2))}
    if challenge := hpcc.find(mpi):
        parts[HPCC] = (hpcc.HpccJobs(launcher, challenge),
                       max(1, options.rounds // 2))

    def settings(part: str, back_end: BackEnd) -> Sequence[str]:
        if part == CROWD:
            return [back_end.crowded]
        return [""] if part == HPCC or options.untuned else ["", *back_end.tunings]

    overall: list[Result] = []
    providers: list[Result] = []
    for transport in ("shm", "tcp"):
        rivals = [] if options.alone else [
            one for one in back_ends.rivals(mpi, transport)
            if one.key in (options.back_ends or back_ends.KEYS)]
        for part, (jobs, rounds) in parts.items():
            chosen = [row for row in rows
                      if row.transport == transport and _part(row) == part]
            if not chosen:
                continue
            start = time.monotonic()
            results = Contest(
                jobs, Entrant(back_ends.headway(transport)),
                {one: settings(part, one) for one in rivals}, rounds
            ).measure(chosen)
            overall += results[0]
            providers += results[1]
            print(f"{mpi.name} {transport} {part}: "
                  f"{time.monotonic() - start:.0f} s", file=sys.stderr)

    found = [
        Table(f"Headway under {mpi.name}, against the best back end, on "
              f"{machine}, where TCP defaults to "
              f"{namespace.default_congestion_control()}.",
              "Best", overall, f"{mpi.name}, all"),
        Table(f"Headway under {mpi.name}, against libfabric's best provider.",
              "libfabric", providers, f"{mpi.name}, libfabric")]
    return [table for table in found if table.results]


def _part(row: Row) -> str:
    return row.key if row.key in (CROWD, HPCC) else "two ranks"
