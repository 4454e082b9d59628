"""Finds each MPI, and builds the MPI program with it."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..programs import Failure
from ..ucx import paths_in

_BENCH = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Mpi:
    prefix: Path
    is_mpich: bool
    version: str

    @staticmethod
    def at(prefix: Path) -> "Mpi":
        for tool in ("mpiexec", "mpicxx"):
            if not (prefix / "bin" / tool).exists():
                raise Failure(f"{prefix} has no bin/{tool}")
        said = subprocess.run([prefix / "bin/mpiexec", "--version"], text=True,
                              capture_output=True).stdout
        version = re.search(r"\d+\.[\d.]+", said)
        if version is None:
            raise Failure(f"{prefix}/bin/mpiexec does not tell its version")
        return Mpi(prefix, "HYDRA" in said, version[0])

    @property
    def name(self) -> str:
        return f"{'MPICH' if self.is_mpich else 'Open MPI'} {self.version}"

    def launcher(self, ranks: int, bind: bool) -> list[str]:
        """The command that starts `ranks` on a host with two CPUs."""
        command = [str(self.prefix / "bin/mpiexec"), "-n", str(ranks),
                   "--bind-to", "core" if bind else "none"]
        if self.is_mpich:
            return command
        return [*command, "--allow-run-as-root", "--host", "localhost:2",
                "--oversubscribe"]

    def build(self, programs: Path) -> Path:
        """Returns the program, which is rebuilt if any source is newer."""
        program = programs / "-".join(("bench-mpi", *self.prefix.parts[1:]))
        support = programs.parent / "lib/libbench-support.a"
        inputs = [support, *(source for part in ("mpi", "messaging", "support")
                             for source in (_BENCH / part).iterdir())]
        newest = max(path.stat().st_mtime for path in inputs)
        if program.exists() and program.stat().st_mtime > newest:
            return program
        print(f"Building {program.name}", file=sys.stderr)
        # A wrapper's own compiler may be missing, or may lack C++20.
        compiler = os.environ.get("CXX", "c++")
        built = subprocess.run(
            [self.prefix / "bin/mpicxx", "-std=c++20", "-O2", f"-I{_BENCH}",
             "-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX",
             _BENCH / "mpi/main.cpp", support,
             f"-Wl,-rpath,{self.prefix / 'lib'}", "-o", program],
            env={**os.environ, "OMPI_CXX": compiler, "MPICH_CXX": compiler})
        if built.returncode != 0:
            raise Failure(f"the MPI in {self.prefix} cannot build the program")
        return program


def find(chosen: Sequence[Path]) -> list[Mpi]:
    """Those in `chosen`, or else the system's and TEST_MPI_PREFIXES."""
    wrapper = shutil.which("mpicxx")
    system = [Path(wrapper).parents[1]] if wrapper else []
    prefixes = chosen or [*system, *paths_in("TEST_MPI_PREFIXES")]
    if not prefixes:
        raise Failure("no MPI was found: install one, or pass --mpi")
    return [Mpi.at(prefix)
            for prefix in dict.fromkeys(one.resolve() for one in prefixes)]
