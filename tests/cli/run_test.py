"""`headway run`, with no MPI. tests/mpi has the jobs that it starts."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from programs import HEADWAY, PATIENCE, PROGRAMS, next_line, started

Result = subprocess.CompletedProcess[str]

SHOW = (sys.executable, "-c", "import json, os; print(json.dumps(dict(os.environ)))")
OPEN_MPI_4_LIST = "OMPI_MCA_mca_base_env_list"


class Run(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.scratch = Path(scratch.name).resolve()
        self.install("it's here")

    def install(self, name: str, libraries: str = "lib") -> None:
        """Copies the program to a tree of that name. It only looks for the provider's file."""
        tree = self.scratch / name
        self.headway = tree / "bin/headway"
        self.provider = tree / libraries / "libfabric/libheadway-fi.so"
        for file in (self.headway, self.provider):
            file.parent.mkdir(parents=True)
        shutil.copy(HEADWAY, self.headway)
        self.provider.touch()
        for library in PROGRAMS.parent.glob("lib/libheadway.so*"):
            (tree / "lib").mkdir(exist_ok=True)
            (tree / "lib" / library.name).symlink_to(library)

    def execute(self, *command: str | Path, **variables: str) -> Result:
        return subprocess.run(command, env={"PATH": os.defpath, **variables}, cwd=self.scratch,
                              capture_output=True, text=True, timeout=PATIENCE)

    def headway_run(self, *words: str | Path, **variables: str) -> Result:
        return self.execute(self.headway, "run", *words, **variables)

    def seen(self, *options: str | Path, **variables: str) -> dict[str, str]:
        """The command's environment, from a run that must draw no complaint."""
        result = self.headway_run(*options, "--", *SHOW, **variables)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return dict(json.loads(result.stdout))

    def check_refused(self, result: Result, status: int, why: str) -> None:
        self.assertEqual((result.returncode, result.stdout), (status, ""))
        self.assertIn(why, result.stderr)

    def test_finds_the_provider_in_a_moved_tree_and_through_a_link(self) -> None:
        for name, libraries in (("built", "lib"), ("installed", os.environ["LIBDIR"])):
            self.install(name, libraries)
            link = self.scratch / f"link to {name}"
            link.symlink_to(self.headway)
            self.headway = link
            seen = self.seen(OTHER="a=b")
            self.assertEqual(seen["FI_PROVIDER_PATH"], str(self.provider.parent))
            self.assertEqual((seen["FI_PROVIDER"], seen["OTHER"]), ("headway", "a=b"))

    def test_keeps_the_users_provider_folders(self) -> None:
        ours = self.provider.parent
        for before, after in (("/a:/b", f"{ours}:/a:/b"), (f"@/a:{ours}", f"@{ours}:/a")):
            self.assertEqual(self.seen(FI_PROVIDER_PATH=before)["FI_PROVIDER_PATH"], after)

    def test_running_under_itself_changes_nothing(self) -> None:
        self.assertEqual(self.seen(self.headway, "run", SLURM_EXPORT_ENV="NONE"),
                         self.seen(SLURM_EXPORT_ENV="NONE"))

    def test_overrules_another_network_with_a_warning(self) -> None:
        theirs = {"FI_PROVIDER": "tcp", "OMPI_MCA_pml": "ucx", "HYDRA_ENV": "none"}
        result = self.headway_run(*SHOW, **theirs)
        seen = json.loads(result.stdout)
        self.assertEqual([seen[name] for name in theirs], ["headway", "cm", "all"])
        for name, value in theirs.items():
            self.assertIn(f"replacing {name}={value} with {name}={seen[name]}\n", result.stderr)

    def test_adds_to_the_users_list_for_open_mpi_4(self) -> None:
        seen = self.seen(HEADWAY_PROGRESS="auto", **{
            OPEN_MPI_4_LIST: "A=x;y+FI_PROVIDER", f"{OPEN_MPI_4_LIST}_delimiter": "+"})
        self.assertEqual(seen[OPEN_MPI_4_LIST],
                         "A=x;y+FI_PROVIDER+FI_PROVIDER_PATH+HEADWAY_PROGRESS")
        self.assertNotIn(f"{OPEN_MPI_4_LIST}_internal", seen)

    def test_adds_to_a_restricted_export_of_slurm(self) -> None:
        needed = {"FI_PROVIDER_PATH", "HEADWAY_PROGRESS", "OMPI_MCA_pml", "MPIR_CVAR_NOLOCAL"}
        self.assertNotIn("SLURM_EXPORT_ENV", self.seen())
        for name in ("SLURM_EXPORT_ENV", "SRUN_EXPORT_ENV"):
            self.assertEqual(self.seen(**{name: "ALL,A=1"})[name], "ALL,A=1")
            for before, kept in (("NONE", set[str]()), ("A=1,B", {"A=1", "B"})):
                after = set(self.seen(HEADWAY_PROGRESS="auto", **{name: before})[name].split(","))
                self.assertLessEqual(needed | kept, after)
                self.assertFalse(after & {"NONE", "ALL", "PATH"})

    def test_reports_only_when_asked(self) -> None:
        self.assertNotIn("FI_HEADWAY_REPORT", self.seen())
        self.assertEqual(self.seen("--report")["FI_HEADWAY_REPORT"], "stderr")
        for name in ("out.txt", "0", "false"):
            self.assertEqual(self.seen(f"--report={name}")["FI_HEADWAY_REPORT"],
                             str(self.scratch / name))

    def test_print_gives_a_shell_the_same_variables(self) -> None:
        report = "--report=$(touch x) `y` \\ \" '\n*"
        script = 'eval "$("$0" run --print "$1")" && shift && exec "$@"'
        result = self.execute("sh", "-c", script, self.headway, report, *SHOW)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        self.assertLessEqual(self.seen(report).items(), json.loads(result.stdout).items())

    def test_passes_the_arguments_as_they_are(self) -> None:
        words = ("--print", "--help", "[a,b]", "", "--", "++", "info", "a b")
        for start in (("--", "printf"), ("--report", "printf")):
            self.assertEqual(self.headway_run(*start, "%s|", *words).stdout, "|".join(words) + "|")

    def test_passes_on_the_status_and_signals(self) -> None:
        self.assertEqual(self.headway_run("sh", "-c", "exit 42").returncode, 42)
        with started(self.headway, "run", "sh", "-c", "echo $$; exec sleep 600") as process:
            self.assertEqual(int(next_line(process)), process.pid)
            process.terminate()
            self.assertEqual(process.wait(PATIENCE), -signal.SIGTERM)

    def test_a_command_that_cannot_run_exits_as_in_a_shell(self) -> None:
        self.check_refused(self.headway_run("no-such-mpirun"), 127, '"no-such-mpirun": No such')
        self.check_refused(self.headway_run(self.provider), 126, "Permission denied")

    def test_a_wrong_command_line_is_an_error(self) -> None:
        for words, why in (("", "name a command"), ("--", "name a command"),
                           ("--print true", "takes no command"), ("-n 4 true", "-n")):
            self.check_refused(self.headway_run(*words.split()), 2, why)

    def test_a_bad_setting_stops_the_job_from_starting(self) -> None:
        for words in (("echo", "ran"), ("--print",)):
            self.check_refused(self.headway_run(*words, HEADWAY_KEEP_ALIVE="soon"), 1,
                               'HEADWAY_KEEP_ALIVE cannot be "soon"')

    def test_a_provider_that_libfabric_would_miss_is_an_error(self) -> None:
        self.provider.unlink()
        self.check_refused(self.headway_run("echo", "ran"), 1, "libheadway-fi.so is missing")
        self.install("a:b")
        (self.scratch / "libraries").symlink_to(self.provider.parents[1])
        self.check_refused(self.headway_run("echo", "ran", LD_LIBRARY_PATH="libraries"), 1, "colon")


if __name__ == "__main__":
    unittest.main()
