"""The scenario program, under every MPI, on each transport and number of ranks."""

import unittest
from collections.abc import Iterator

import launcher
from installations import Mpi

MESSAGES = ["modes", "matching", "probes", "errors", "types", "collectives", "communicators"]

# Faults of the MPI itself, whatever the provider.
BROKEN = {
    "openmpi4": {
        "modes.buffered.persistent": "it sends what the buffer held at MPI_Bsend_init",
        "probes.matched_synchronous": "MPI_Mrecv never acknowledges a synchronous send",
        "windows.created.compare_and_swap_with_owner": "it crashes on a rank's own window",
        "windows.hinted.compare_and_swap_with_owner": "it crashes on a rank's own window",
        "threads.shared_window": "it counts an access only after starting it, so another "
                                 "thread's flush can return early",
    },
}


def exclusions(mpi: Mpi, names: tuple[str, ...]) -> Iterator[str]:
    for broken, reason in BROKEN.get(mpi.name, {}).items():
        if any(f"{broken}.".startswith(f"{name}.") for name in names):
            print(f"Left out {broken} under {mpi.name}: {reason}")
            yield f"-{broken}"


class Scenarios(unittest.TestCase):
    def everywhere(self, ranks: int, *names: str) -> None:
        for mpi in launcher.every_mpi():
            arguments = [*names, *exclusions(mpi, names)]
            for transport in ("shm", "tcp"):
                with self.subTest(mpi=mpi.name, transport=transport):
                    launcher.run_scenarios(mpi, ranks, transport, arguments)

    # Naming `threads` puts a whole job under MPI_THREAD_MULTIPLE.
    def test_everything_on_1_rank(self) -> None:
        self.everywhere(1, *MESSAGES, "windows", "threads")

    def test_messages_on_2_ranks(self) -> None:
        self.everywhere(2, *MESSAGES)

    def test_windows_on_2_ranks(self) -> None:
        self.everywhere(2, "windows")

    def test_threads_on_2_ranks(self) -> None:
        self.everywhere(2, "threads")

    def test_progress_while_a_partner_stays_out_of_mpi(self) -> None:
        self.everywhere(2, "progress")

    def test_everything_on_3_ranks(self) -> None:
        self.everywhere(3, *MESSAGES, "windows", "threads")

    def test_each_topic_on_16_ranks(self) -> None:
        if launcher.FULL:
            for topics in (MESSAGES, ["windows"], ["threads"]):
                self.everywhere(16, *topics)
            return
        # Ranks that outnumber the cores take turns at every step, so there are fewer steps.
        self.everywhere(
            16, "modes.standard", "modes.synchronous.late", "matching", "probes.matched",
            "errors.cancel_unmatched", "errors.truncate_unexpected", "types.subarray",
            "collectives", "communicators.between_groups", "windows.created.put_and_get",
            "windows.dynamic.lock_excludes", "windows.hinted.fetch_and_add", "threads.own_tags")

    def test_traffic_that_goes_round_headway_is_noticed(self) -> None:
        own_memory = {"openmpi": ["--mca", "pml", "ob1", "--mca", "btl", "self,vader,ofi"],
                      "mpich": ["-genv", "MPIR_CVAR_NOLOCAL", "0"]}
        for mpi in launcher.every_mpi():
            with self.subTest(mpi=mpi.name):
                program = [str(launcher.scenario_program(mpi)), "modes.standard.posted"]
                result = launcher.run([*mpi.start(2), *own_memory[mpi.family], *program], {})
                result.check_succeeded()
                with self.assertRaisesRegex(AssertionError, "went round Headway"):
                    result.check_scenarios(2, {"shm"})


if __name__ == "__main__":
    launcher.main()
