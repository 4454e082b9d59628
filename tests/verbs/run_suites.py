"""Runs the suites that need an RDMA device, for `./dev test verbs` and `./dev test hardware`."""

import argparse
import os
import queue
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import plan

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
# What `timeout` exits with, if it had to ask or to kill.
TIMED_OUT = (124, 137)
# How long past a test's limit the kernel may take to end it.
GRACE_SECONDS = 30


@dataclass(frozen=True)
class Test:
    suite: plan.Suite
    name: str

    def __str__(self) -> str:
        return f"{self.suite.program} {self.name}"

    def as_line(self) -> str:
        return f"{self} {self.suite.scale} {self.suite.near} {self.suite.far}\n"


@dataclass(frozen=True)
class Result:
    verdict: str
    reason: str = ""


def list_names(build: Path, suite: plan.Suite) -> list[str]:
    if suite.program == plan.MPI_PROGRAM:
        if (build / "bin" / suite.program).exists():
            return [plan.MPI_TEST]
        print(f"Skipped {plan.MPI_TEST}: the build found no Open MPI, or no libfabric")
        return []
    listing = subprocess.run(
        [build / "bin" / suite.program, "--gtest_list_tests", f"--gtest_filter={suite.filter}"],
        env={**os.environ, "TEST_NEAR_DEVICE": suite.near, "TEST_FAR_DEVICE": suite.far},
        check=True, stdout=subprocess.PIPE, text=True,
    ).stdout
    names = [
        group + name
        for group, members in re.findall(r"^(\S+\.).*\n((?:  .*\n)+)", listing, re.MULTILINE)
        for name in re.findall(r"^  (\S+)", members, re.MULTILINE)
    ]
    # Otherwise a renamed test would drop out of a subset unnoticed.
    for pattern in suite.filter.partition("-")[0].split(":"):
        if not any(fnmatchcase(name, pattern) for name in names):
            sys.exit(f"dev: no test of {suite.program} matches {pattern}")
    return names


def list_tests(build: Path, suite: plan.Suite) -> list[Test]:
    names = list_names(build, suite)
    wanted = os.environ.get("TEST_FILTER", "*").split(":")
    return [Test(suite, name) for name in names if any(fnmatchcase(name, w) for w in wanted)]


def judge(status: int, output: str, limit: int, seconds: float) -> Result:
    if status in TIMED_OUT and seconds >= limit:
        return Result("Failed", f"it hung for {limit} s")
    if status != 0:
        return Result("Failed", f"exit status {status}")
    if "[  SKIPPED ]" in output:
        reason = re.search(r": Skipped\n(.+)", output)
        return Result("Skipped", reason[1] if reason else "no reason given")
    # As GoogleTest and unittest say it.
    if "[  PASSED  ] 1 test." not in output and not re.search(r"Ran 1 test .*\n\nOK\n", output):
        return Result("Failed", "it ended without a result")
    return Result("Passed")


def lines_of(process: "subprocess.Popen[str]", silence: int) -> Iterator[str]:
    """Ends the process if, once it has begun, it says nothing for `silence` seconds."""
    lines: queue.SimpleQueue[str] = queue.SimpleQueue()

    def read() -> None:
        for line in process.stdout or ():
            lines.put(line)
        lines.put("")

    threading.Thread(target=read, daemon=True).start()
    try:
        line = lines.get()
        while line:
            yield line
            line = lines.get(timeout=silence)
    except queue.Empty:
        print(f"Nothing has been heard for {silence} s.")
        process.terminate()


def run_tests(command: list[str], tests: list[Test], limit: int) -> tuple[list[Result], int]:
    """Gives the results of the tests that began, and the exit status of the command."""
    results: list[Result] = []
    output: str | None = None
    with subprocess.Popen(
        command, cwd=ROOT, stdout=subprocess.PIPE, text=True, errors="replace"
    ) as process:
        for line in lines_of(process, limit + GRACE_SECONDS):
            if line == "@@ begin\n":
                output = ""
            elif output is None:
                print(line, end="")
            elif end := re.fullmatch(r"@@ end (\d+) (\d+)\n", line):
                seconds = int(end[2]) / 1e6
                results.append(result := judge(int(end[1]), output, limit, seconds))
                print(f"{len(results):4}/{len(tests)} {result.verdict:7} {seconds:6.2f} s  "
                      f"{tests[len(results) - 1]}")
                if result.verdict == "Failed":
                    print(output)
                output = None
            else:
                output += line
    if output is not None:
        print(output)
        results.append(Result("Failed", "the machine stopped during it"))
    return results, process.returncode


def run_machine(build: Path, machine: plan.Machine, tests: list[Test]) -> list[str]:
    """Reports on each test, and gives what went wrong."""
    print(f"== {len(tests)} tests on {machine}")
    start = time.monotonic()
    with tempfile.NamedTemporaryFile("w", dir=build, prefix="verbs-plan.") as listing:
        others = [test for test in tests if test.name != plan.MPI_TEST]
        listing.writelines(test.as_line() for test in others)
        listing.flush()
        command = [str(HERE / "run_each.sh"), "guest" if machine.kernel else "hardware",
                   str(build), str(machine.limit), listing.name] if others else []
        if others != tests:
            command = [str(HERE / "run_mpi.sh"), str(build), str(machine.limit),
                       tests[0].suite.scale, *command]
        if machine.kernel:
            command = ["env", f"RDMA_GUEST_KERNEL={machine.kernel}", str(ROOT / "tools/rdma-guest"),
                       *(["--siw"] if machine.has_siw else []),
                       "--timeout", str(machine.limit * (len(tests) + 1)), "--", *command]
        results, status = run_tests(command, tests, machine.limit)

    problems = []
    for test, result in zip(tests, results):
        if result.verdict == "Skipped":
            print(f"Skipped {test}: {result.reason}")
        elif result.verdict == "Failed":
            problems.append(f"Failed {test}: {result.reason}")
    if status != 0 or len(results) < len(tests):
        problems.append(f"The run ended with status {status}, after {len(results)} of "
                        f"{len(tests)} tests")
    # Only the guest is sure to have what every suite needs.
    checked = {test.suite for test, result in zip(tests, results) if result.verdict != "Skipped"}
    for suite in machine.suites:
        began = any(test.suite == suite for test in tests[: len(results)])
        if began and suite not in checked and (machine.kernel or not checked):
            problems.append(f"Every test of {suite.program} on {suite.near} was skipped")
    counts = Counter(result.verdict for result in results)
    print(f"== {counts['Passed']} passed, {counts['Skipped']} skipped and {counts['Failed']} "
          f"failed in {time.monotonic() - start:.0f} s")
    return [f"{problem} ({machine})" for problem in problems]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build directory")
    parser.add_argument("devices", nargs="*", help="this machine's devices, instead of a guest")
    parser.add_argument("--sanitized", action="store_true", help="at the usual scale, run a subset")
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    full = os.environ.get("TEST_SCALE") == "full"
    if arguments.devices:
        present = sorted(path.name for path in Path("/sys/class/infiniband").glob("*"))
        for device in set(arguments.devices).difference(present):
            sys.exit(f'dev: "{device}" is not an RDMA device; this machine has '
                     f'{", ".join(present) or "none"}')
        machines = [plan.hardware(arguments.devices[0], arguments.devices[-1], full)]
    else:
        machines = plan.guests(full, arguments.sanitized)

    work = [(machine, [test for suite in machine.suites for test in list_tests(build, suite)])
            for machine in machines]
    problems = [] if any(tests for _, tests in work) else ["No test matches TEST_FILTER"]
    for machine, tests in work:
        if tests:
            problems += run_machine(build, machine, tests)
    for problem in problems:
        print(problem)
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main())
