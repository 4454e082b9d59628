"""Finds the MPIs on this machine: the system's Open MPI, and those in TEST_MPI_PREFIXES."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path


@dataclass(frozen=True)
class Mpi:
    family: str  # "openmpi" or "mpich"
    version: int
    mpiexec: Path
    mpicxx: Path
    prefix: Path | None  # None for the system's.

    @property
    def name(self) -> str:
        return f"{self.family}{self.version}"

    def start(self, ranks: int) -> list[str]:
        """What goes before a program to run it on this many ranks, however few the cores."""
        crowded = ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
        return [str(self.mpiexec), *(crowded if self.family == "openmpi" else []), "-n", str(ranks)]

    def compile(self, program: Path, *arguments: str | Path) -> None:
        """Builds a C++ program that uses MPI's C interface."""
        # A relocated MPI remembers a compiler that may not be here.
        compiler = os.environ.get("CXX", "c++")
        search = [f"-Wl,-rpath,{self.prefix / 'lib'}"] if self.prefix else []
        subprocess.run(
            [self.mpicxx, "-std=c++20", "-pthread", "-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX",
             *arguments, *search, "-o", program],
            env=os.environ | {"OMPI_CXX": compiler, "MPICH_CXX": compiler}, check=True)


def _identify(mpiexec: Path, mpicxx: Path, prefix: Path | None) -> Mpi:
    banner = subprocess.run([mpiexec, "--version"], capture_output=True, text=True).stdout
    for family, pattern in (("openmpi", r"\((?:OpenRTE|Open MPI)\) (\d+)"),
                            ("mpich", r"HYDRA[^:]*:\s+Version:\s+(\d+)")):
        if found := re.search(pattern, banner):
            return Mpi(family, int(found[1]), mpiexec, mpicxx, prefix)
    raise ValueError(f"{mpiexec} is neither Open MPI's nor MPICH's")


def prefixes() -> list[Path]:
    return [Path(each) for each in os.environ.get("TEST_MPI_PREFIXES", "").split(":") if each]


@cache
def system_mpi() -> Mpi | None:
    """Debian's Open MPI, which its packaged MPI programs are linked with."""
    mpiexec, mpicxx = shutil.which("mpiexec.openmpi"), shutil.which("mpicxx.openmpi")
    return _identify(Path(mpiexec), Path(mpicxx), None) if mpiexec and mpicxx else None


@cache
def installed() -> tuple[Mpi, ...]:
    """The system's first. A prefix without an MPI is an error: someone meant it to be tested."""
    system = system_mpi()
    others = [_identify(each / "bin/mpiexec", each / "bin/mpicxx", each) for each in prefixes()]
    return tuple([system, *others] if system else others)
