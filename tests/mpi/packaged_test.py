"""MPI programs as Debian ships them, which are linked with its Open MPI."""

import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

import launcher
from installations import system_mpi
from traffic import Moved

TRANSPORTS = ("shm", "tcp")
SYSTEM_PYTHON = "/usr/bin/python3"  # The one that sees Debian's packages.


def under_mpi(ranks: int, name: str) -> list[str]:
    mpi, program = system_mpi(), shutil.which(name)
    if mpi is None or program is None:
        raise unittest.SkipTest(f"{name if mpi else 'Open MPI'} is not installed")
    return [*mpi.start(ranks), program]


def hpcc_input(order: int) -> str:
    """One problem on a grid of 2 by 2. Each line is read by its position."""
    lines = [
        "title", "subtitle", "HPL.out", "8 to a file",
        "1 problem", f"{order} rows", "1 block size", "40", "0 row-major",
        "1 grid", "2 rows", "2 columns", "16.0 greatest residual",
        "1 factorisation", "2", "1 stopping size", "4", "1 division", "2", "1 recursion", "1",
        "1 broadcast", "1", "1 look-ahead", "1", "2 swapping", "64", "0", "0", "1", "8 alignment",
        "separator", "0 more sizes for PTRANS", "0", "0 more block sizes", "0",
    ]
    return "\n".join(lines) + "\n"


class Packaged(unittest.TestCase):
    def check_hpcc_results(self, text: str) -> None:
        summary = dict(re.findall(r"(?m)^(\w+)=(.*)$", text))
        self.assertEqual((summary["Success"], summary["CommWorldProcs"]), ("1", "4"))
        for errors in ("MPIRandomAccess_Errors", "MPIRandomAccess_LCG_Errors", "PTRANS_residual"):
            self.assertEqual(float(summary[errors]), 0, errors)
        self.assertLess(float(summary["MPIFFT_maxErr"]), 1e-12)
        self.assertEqual(set(re.findall(r"Node\(s\) with error (\d+)", text)), {"0"})
        # PTRANS, then HPL.
        self.assertEqual(re.findall(r"(\d+) tests completed and passed", text), ["5", "1"])
        self.assertEqual(re.findall(r"(\d+) tests completed and failed", text), ["0", "0"])
        self.assertIn("Solution Validates", text)
        self.assertNotRegex(text, r"FAILED|\(failed\)")

    def test_hpc_challenge_passes_every_verification(self) -> None:
        *start, hpcc = under_mpi(4, "hpcc")
        for transport in TRANSPORTS:
            with self.subTest(transport), tempfile.TemporaryDirectory() as folder:
                Path(folder, "hpccinf.txt").write_text(hpcc_input(2000 if launcher.FULL else 200))
                result = launcher.run([*start, "--wdir", folder, hpcc], launcher.over(transport))
                # Its bandwidth test alone sends messages of this size from every rank.
                result.check_carried(4, Moved(2_000_000, 2_000_000), {transport})
                self.check_hpcc_results(Path(folder, "hpccoutf.txt").read_text())

    def netpipe(self, *options: str) -> None:
        rounds, largest = (20, 32 << 20) if launcher.FULL else (3, 1 << 20)
        command = [*under_mpi(2, "NPopenmpi"), "-i", "-n", str(rounds), "-u", str(largest)]
        for transport in TRANSPORTS:
            with self.subTest(transport):
                result = launcher.run([*command, *options], launcher.over(transport))
                result.check_succeeded()
                self.assertNotIn("failed", result.output)
                passed = [int(size) for size in re.findall(
                    r"(\d+) bytes +\d+ times --> +Integrity check passed", result.output)]
                self.assertGreater(max(passed, default=0), largest // 2, result.output)
                total = rounds * sum(passed)
                result.check_carried(2, Moved(total, total), {transport})

    def test_netpipe_integrity(self) -> None:
        self.netpipe()

    def test_netpipe_integrity_with_posted_receives_and_synchronous_sends(self) -> None:
        self.netpipe("-a", "-S")

    def test_mpi4py(self) -> None:
        command = under_mpi(3, SYSTEM_PYTHON)
        if subprocess.run([SYSTEM_PYTHON, "-c", "import mpi4py"], capture_output=True).returncode:
            self.skipTest("mpi4py is not installed")
        # Run as this module, it ends the whole job when one rank raises.
        command += ["-B", "-m", "mpi4py", str(launcher.HERE / "python_ranks.py")]
        for transport in TRANSPORTS:
            with self.subTest(transport):
                result = launcher.run(command, launcher.over(transport))
                result.check_scenarios(3, {transport})


if __name__ == "__main__":
    launcher.main()
