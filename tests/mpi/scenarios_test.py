"""The scenario program, under every MPI, on each transport and number of ranks."""

import unittest

import launcher
from installations import Mpi

MESSAGES = ["modes", "matching", "probes", "errors", "types", "collectives", "communicators"]

# What fails in the MPI itself, whatever the provider: it does so on libfabric's `tcp` too.
BROKEN = {
    "openmpi4": {
        "modes.buffered.persistent": "it sends what the buffer held at MPI_Bsend_init",
        "probes.matched_synchronous": "MPI_Mrecv never acknowledges a synchronous send",
        "windows.created.compare_and_swap_with_owner": "it crashes on a rank's own window",
        "windows.hinted.compare_and_swap_with_owner": "it crashes on a rank's own window",
    },
}


class Scenarios(unittest.TestCase):
    def job(self, mpi: Mpi, ranks: int, transport: str, topics: list[str]) -> None:
        left_out = []
        for name, reason in BROKEN.get(mpi.name, {}).items():
            if name.split(".")[0] in topics:
                print(f"Left out {name} under {mpi.name}: {reason}")
                left_out.append(f"-{name}")
        launcher.run_scenarios(mpi, ranks, transport, [*topics, *left_out])

    def everywhere(self, ranks: int, *topics: str) -> None:
        for mpi in launcher.every_mpi():
            for transport in ("shm", "tcp"):
                with self.subTest(mpi=mpi.name, transport=transport):
                    self.job(mpi, ranks, transport, list(topics))

    def test_messages_on_1_rank(self) -> None:
        self.everywhere(1, *MESSAGES)

    def test_messages_on_2_ranks(self) -> None:
        self.everywhere(2, *MESSAGES)

    def test_messages_on_3_ranks(self) -> None:
        self.everywhere(3, *MESSAGES)

    def test_messages_on_16_ranks(self) -> None:
        self.everywhere(16, *MESSAGES)

    def test_windows_on_1_rank(self) -> None:
        self.everywhere(1, "windows")

    def test_windows_on_2_ranks(self) -> None:
        self.everywhere(2, "windows")

    def test_windows_on_3_ranks(self) -> None:
        self.everywhere(3, "windows")

    def test_windows_on_16_ranks(self) -> None:
        self.everywhere(16, "windows")

    def test_threads_on_1_rank(self) -> None:
        self.everywhere(1, "threads")

    def test_threads_on_2_ranks(self) -> None:
        self.everywhere(2, "threads")

    def test_threads_on_3_ranks(self) -> None:
        self.everywhere(3, "threads")

    def test_threads_on_16_ranks(self) -> None:
        self.everywhere(16, "threads")

    def test_progress_while_a_partner_stays_out_of_mpi(self) -> None:
        self.everywhere(2, "progress")


if __name__ == "__main__":
    launcher.main()
