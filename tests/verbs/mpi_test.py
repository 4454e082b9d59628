"""Two MPI ranks over verbs, each on a device of its own. run_mpi.sh runs this in the guest."""

import os
import sys
import unittest
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "mpi"))
import launcher  # noqa: E402

SCENARIOS = ["modes.standard", "probes.matched", "windows.created.put_and_get",
             "windows.created.fetch_and_add", "windows.hinted.compare_and_swap"]


class MpiOverVerbs(unittest.TestCase):
    def test_two_ranks(self) -> None:
        for mpi in launcher.every_mpi():
            with self.subTest(mpi.name):
                rank = [str(launcher.scenario_program(mpi)), *SCENARIOS]
                result = launcher.run([*mpi.start(1), "env", "HEADWAY_DEVICES=rxe0", *rank, ":",
                                       "-n", "1", "env", "HEADWAY_DEVICES=rxe1", *rank],
                                      launcher.over("verbs"))
                result.check_scenarios(2, {"verbs"})


if __name__ == "__main__":
    # The devices belong to the guest's own network namespace, which leads nowhere.
    if "TEST_IN_GUEST" not in os.environ:
        sys.exit("this runs only in the guest: ./dev test verbs")
    unittest.main()
