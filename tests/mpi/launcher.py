"""Runs programs through `headway run`, as a user would, but in a private network namespace.

A test file ends with `launcher.main()`. PROGRAMS names the folder with the `headway` program.
"""

import fcntl
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import unittest
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from installations import Mpi, installed
from traffic import Moved, Process, Traffic, check_carried, read_report, read_tallies

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parents[1] / "bench"))
from driver import namespace  # noqa: E402
from driver.programs import Failure  # noqa: E402

HEADWAY = Path(os.environ["PROGRAMS"]) / "headway"
FULL = os.environ.get("TEST_SCALE") == "full"
SKIPPED = 77  # CTest's SKIP_RETURN_CODE.

# Only turns a hang into a failure.
PATIENCE = 600 if FULL else 180

# These would choose another transport, or send ranks to a batch system's other hosts.
_FOREIGN = ("HEADWAY_", "FI_", "OMPI_", "PRTE_", "MPIR_CVAR_", "HYDRA_", "SLURM_", "PBS_", "LSB_")

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Result:
    command: str
    status: int
    output: str  # With standard error.
    report: dict[Process, Traffic]

    def check_succeeded(self) -> None:
        if self.status != 0:
            raise AssertionError(f"`{self.command}` exited with {self.status}:\n{self.output}")

    def check_carried(self, processes: int, moved: Moved, transports: Collection[str]) -> None:
        """For programs that keep no tally: each process moved at least `moved` through Headway."""
        self.check_succeeded()
        if len(self.report) != processes:
            raise AssertionError(f"{processes} should have reported: {self.report}\n{self.output}")
        for traffic in self.report.values():
            check_carried(traffic, moved, transports)

    def check_scenarios(self, ranks: int, transports: Collection[str]) -> None:
        """Every rank of the scenario program passed, and Headway carried all that it moved."""
        self.check_carried(ranks, Moved(), transports)
        tallies = read_tallies(self.output)
        if tallies.keys() != self.report.keys():
            raise AssertionError(f"{list(self.report)} should have passed:\n{self.output}")
        for process, moved in tallies.items():
            check_carried(self.report[process], moved, transports)


class Job:
    """A command that runs under `headway run --report`, in a scratch folder."""

    def __init__(self, command: Command, variables: Mapping[str, str], folder: Path) -> None:
        self._report = folder / "report"
        self._output = folder / "output"
        self._command = shlex.join(map(str, command))
        kept = {name: value for name, value in os.environ.items() if not name.startswith(_FOREIGN)}
        with self._output.open("w") as output:
            self.process = subprocess.Popen(
                [HEADWAY, "run", f"--report={self._report}", "--", *command], cwd=folder,
                env={**kept, "TMPDIR": str(folder), **variables}, start_new_session=True,
                stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.STDOUT)

    def finish(self) -> Result:
        try:
            status = self.process.wait(PATIENCE)
        except subprocess.TimeoutExpired:
            self.stop()
            raise AssertionError(f"`{self._command}` hung:\n{self._text()}") from None
        report = read_report(self._report.read_text()) if self._report.exists() else {}
        return Result(self._command, status, self._text(), report)

    def stop(self) -> None:
        # Ranks have process groups of their own, so mpiexec gets the chance to end them.
        for ending in (signal.SIGTERM, signal.SIGKILL):
            if self.process.poll() is None:
                os.killpg(self.process.pid, ending)
            try:
                self.process.wait(10)
            except subprocess.TimeoutExpired:
                continue

    def _text(self) -> str:
        return self._output.read_text(errors="replace")


@contextmanager
def started(command: Command, variables: Mapping[str, str]) -> Iterator[Job]:
    with tempfile.TemporaryDirectory(prefix="mpi") as folder:
        job = Job(command, variables, Path(folder))
        try:
            yield job
        finally:
            job.stop()


def run(command: Command, variables: Mapping[str, str]) -> Result:
    with started(command, variables) as job:
        return job.finish()


def over(transport: str) -> dict[str, str]:
    return {"HEADWAY_TRANSPORTS": transport}


def scenario_program(mpi: Mpi) -> Path:
    """CMake builds it for the system's MPI. For another it is built here, when first needed."""
    if mpi.prefix is None and "MPI_SCENARIOS" in os.environ:
        return Path(os.environ["MPI_SCENARIOS"])
    program = Path.cwd() / ("mpi_scenarios" + str(mpi.mpicxx.parent).replace("/", "_"))
    inputs = [mpi.mpicxx, *(HERE / "scenarios").iterdir()]
    with program.with_name(f"{program.name}.cpp").open("a") as unit:
        fcntl.flock(unit, fcntl.LOCK_EX)  # Tests run in parallel.
        if not program.exists() or any(
                each.stat().st_mtime > program.stat().st_mtime for each in inputs):
            unit.truncate(0)
            unit.writelines(f'#include "{each}"\n' for each in inputs if each.suffix == ".cpp")
            unit.flush()
            mpi.compile(program, "-Og", unit.name)
    return program


def run_scenarios(mpi: Mpi, ranks: int, transport: str, scenarios: Sequence[str]) -> Result:
    """Runs topics, or single scenarios as `topic.name`, in one job, and checks the outcome."""
    result = run([*mpi.start(ranks), scenario_program(mpi), *scenarios], over(transport))
    result.check_scenarios(ranks, {transport})
    return result


def every_mpi() -> tuple[Mpi, ...]:
    if not installed():
        raise unittest.SkipTest("Open MPI is not installed, and TEST_MPI_PREFIXES names no MPI")
    return installed()


def main() -> NoReturn:
    """Runs the tests where only loopback exists: libfabric and MPI try every interface."""
    try:
        namespace.enter()
    except Failure:
        print("this user may not make a network namespace, and MPI runs only in one")
        sys.exit(SKIPPED)
    result = unittest.main(exit=False).result
    for _, reason in result.skipped:
        print(reason)
    if not result.wasSuccessful():
        sys.exit(1)
    # A skipped subtest leaves the rest of its test standing.
    whole = [test for test, _ in result.skipped if not hasattr(test, "test_case")]
    sys.exit(SKIPPED if len(whole) == result.testsRun else 0)
