"""Jobs that `headway run` starts on several hosts, which are network namespaces."""

import os
import select
import signal
import tempfile
import unittest
from pathlib import Path

import launcher
from cluster import cluster
from installations import Mpi
from launcher import FULL, HERE, PATIENCE, every_mpi, scenario_program
from traffic import Moved

RANKS = {"node1": 2, "node2": 2, "node3": 1} if FULL else {"node1": 2, "node2": 2}
SCENARIOS = ["modes.standard", "collectives.all_to_all", "windows.allocated", "windows.created"]
if FULL:
    SCENARIOS += ["matching", "errors", "types", "collectives", "communicators", "windows.hinted"]


def has_ended(pid: int) -> bool:
    """Waits for it, as a launcher may exit before its ranks have."""
    try:
        handle = os.pidfd_open(pid)
    except ProcessLookupError:
        return True
    try:
        if select.select([handle], [], [], PATIENCE)[0]:
            return True
        signal.pidfd_send_signal(handle, signal.SIGKILL)
        return False
    finally:
        os.close(handle)


class Launch(unittest.TestCase):
    def test_ranks_use_shared_memory_within_a_host_and_tcp_between(self) -> None:
        with cluster(*RANKS) as hosts:
            for mpi in every_mpi():
                with self.subTest(mpi.name):
                    command = [*hosts.start(mpi, RANKS), str(scenario_program(mpi)), *SCENARIOS]
                    result = launcher.run(command, {"FI_PROVIDER": "tcp"})
                    result.check_scenarios(sum(RANKS.values()), {"shm", "tcp"})
                    self.assertCountEqual([host for host, _ in result.report],
                                          [host for host in RANKS for _ in range(RANKS[host])])
                    for traffic in result.report.values():
                        self.assertEqual(traffic.transports, {"shm", "tcp"})

    def test_a_dynamic_window_spans_hosts(self) -> None:
        with cluster(*RANKS) as hosts:
            for mpi in every_mpi():
                with self.subTest(mpi.name):
                    # As docs/mpi.md advises: its osc/rdma would wait for a lock that it holds.
                    options = ["--mca", "osc", "sm,pt2pt"] if mpi.name == "openmpi4" else []
                    result = launcher.run([*hosts.start(mpi, RANKS), *options,
                                           scenario_program(mpi), "windows.dynamic"], {})
                    # Some MPIs turn these accesses into messages, so the tallies do not apply.
                    result.check_carried(sum(RANKS.values()), Moved(1, 1), {"shm", "tcp"})

    def test_the_users_variables_reach_another_host(self) -> None:
        ours = {"HEADWAY_TRANSPORTS": "shm; tcp", "FI_LOG_PROV": "a=b", "THEIRS": "theirs"}
        show = ["sh", "-c", 'echo "$(hostname)|$HEADWAY_TRANSPORTS|$FI_LOG_PROV|$THEIRS|$REST|"']
        # Open MPI's two ways to pass a variable on must both still work.
        ways: list[tuple[list[str], dict[str, str]]] = [
            (["-x", "THEIRS"], {}), ([], {"OMPI_MCA_mca_base_env_list": "THEIRS"})]
        with cluster("node1") as hosts:
            for mpi in every_mpi():
                passes_all = mpi.family == "mpich"
                for options, variables in [([], {})] if passes_all else ways:
                    with self.subTest(mpi.name, options=options):
                        result = launcher.run([*hosts.start(mpi, {"node1": 1}), *options, *show],
                                              {**ours, **variables, "REST": "rest"})
                        result.check_succeeded()
                        rest = "rest" if passes_all else ""
                        self.assertIn(f"node1|shm; tcp|a=b|theirs|{rest}|", result.output)

    def test_a_host_without_the_provider_fails_the_job(self) -> None:
        with cluster("node1") as hosts:
            for mpi in every_mpi():
                with self.subTest(mpi.name):
                    result = launcher.run([*hosts.start(mpi, {"node1": 2}),
                                           "env", "FI_PROVIDER_PATH=/nonexistent",
                                           scenario_program(mpi), "modes.standard"], {})
                    self.assertNotEqual(result.status, 0, result.output)
                    self.assertRegex(result.output, "opened in the pml framework|in internal_Init")

    def test_a_killed_rank_ends_the_job(self) -> None:
        for mpi in every_mpi():
            with self.subTest(mpi.name):
                self.lose_a_rank(mpi, signal.SIGKILL, {})

    def test_a_stopped_rank_ends_the_job(self) -> None:
        # No launcher notices this, so only the provider's error entries can end the job.
        for mpi in every_mpi():
            with self.subTest(mpi.name):
                self.lose_a_rank(mpi, signal.SIGSTOP, {"HEADWAY_KEEP_ALIVE": "3s"})

    def lose_a_rank(self, mpi: Mpi, how: signal.Signals, variables: dict[str, str]) -> None:
        ranks = {"node1": 1, "node2": 2}
        with cluster(*ranks) as hosts, tempfile.TemporaryDirectory() as folder:
            program, listing = Path(folder, "lost_rank"), Path(folder, "pids")
            listing.touch()
            mpi.compile(program, HERE / "lost_rank.cpp")
            result = launcher.run([*hosts.start(mpi, ranks), program, str(how.value), listing],
                                  variables)
            pids = [int(pid) for pid in listing.read_text().split()]
        self.assertEqual([has_ended(pid) for pid in pids], [True] * 3, result.output)
        self.assertNotEqual(result.status, 0, result.output)


if __name__ == "__main__":
    launcher.main()
