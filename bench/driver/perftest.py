"""Raw verbs: perftest's programs, behind the names of our own workloads."""

import math
import os
import shlex
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Optional

from .devices import Port, Ports
from .programs import TIME_LIMIT, Failure, Program, Rival, Run

_FEWEST_ITERATIONS = 5
_LISTENING = "0A"


@dataclass(frozen=True)
class Perftest(Program):
    """`path` is the folder of the programs, and `settings` their options."""

    version: str = ""
    # Each command's latest seconds for one iteration, by which it fills `--ms`.
    paces: dict[str, float] = field(default_factory=dict)

    def tuned(self, settings: str) -> Program:
        return replace(self, settings=settings)

    def run(self, workload: str, transport: Optional[str] = None) -> Run:
        name, *words = workload.split()
        options = dict(zip(words[::2], words[1::2]))
        seconds = int(options["--ms"]) / 1e3
        if name == "latency":
            tool = "ib_send_lat"
            # The fifth column is half of the median round trip.
            typical = self._measure(tool, 8, [], int(options["--trips"]),
                                    seconds, 4)
            self.paces[f"{tool} 8"] = 2 * typical / 1e6
            figures = {"one_way_us": typical}
        else:
            tool, size = "ib_write_bw", int(options["--size"])
            window = int(options["--window"])
            # The fourth is the mean, in MiB/s.
            rate = 2**20 * self._measure(
                tool, size, [f"--tx-depth={window}", "--noPeak"], 2 * window,
                seconds, 3)
            self.paces[f"{tool} {size}"] = size / rate
            figures = {"gigabytes_per_s": rate / 1e9}
        return Run(tool, self.version, "verbs", figures)

    def _measure(self, tool: str, size: int, options: Sequence[str],
                 fewest: int, seconds: float, column: int) -> float:
        pace = self.paces.get(f"{tool} {size}", math.inf)
        iterations = max(_FEWEST_ITERATIONS, fewest, round(seconds / pace))
        output = self._run_pair([
            str(self.path / tool), f"--size={size}", f"--iters={iterations}",
            "--CPU-freq", *options, *self.settings.split()],
            # Left free, the one side that polls can dodge Soft-RoCE's thread,
            # and writes go half as fast again.
            pinned=tool != "ib_write_bw")
        for cells in map(str.split, output.splitlines()):
            if cells[:2] == [str(size), str(iterations)]:
                if self.verbose:
                    print(f"  {' '.join(cells)}", file=sys.stderr)
                if float(cells[column]) > 0:
                    return float(cells[column])
        raise Failure(f"{tool} printed no result:\n{output}")

    def _run_pair(self, command: Sequence[str], pinned: bool) -> str:
        """Runs a server and a client, and gives the client's output."""
        assert self.ports is not None
        cpus = sorted(os.sched_getaffinity(0))
        if len(cpus) < 2:
            raise Failure("the benchmarks need two CPUs")
        number = _free_port()

        def side(cpu: int, port: Port) -> list[str]:
            pin = ["taskset", "-c", str(cpu)] if pinned else []
            return [*pin, *command, f"--port={number}",
                    f"--ib-dev={port.device}", f"--ib-port={port.number}"]

        client = [*side(cpus[0], self.ports.leader), "127.0.0.1"]
        if self.verbose:
            print(shlex.join(client), file=sys.stderr)
        with self.ports.crossed_by(command[0]), subprocess.Popen(
                side(cpus[1], self.ports.follower), text=True,
                stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as server:
            try:
                _await_listener(server, number)
                done = subprocess.run(client, text=True, capture_output=True,
                                      timeout=TIME_LIMIT)
            except subprocess.TimeoutExpired as error:
                raise Failure(str(error)) from error
            finally:
                server.kill()
            if done.returncode != 0:
                said = done.stdout + done.stderr + server.communicate()[0]
                raise Failure(f"{shlex.join(client)}:\n{said.strip()}")
        return done.stdout


def find(ports: Ports, verbose: bool) -> list[Rival]:
    """perftest, if it is installed."""
    tool = shutil.which("ib_send_lat")
    if tool is None:
        return []
    said = subprocess.run([tool, "--version"], text=True, capture_output=True)
    version = said.stdout.strip().removeprefix("Version: ")
    return [Rival("perftest", version, Perftest(
        Path(tool).parent, verbose, ports=ports, version=version))]


def _free_port() -> int:
    with socket.socket() as handle:
        handle.bind(("127.0.0.1", 0))
        return int(handle.getsockname()[1])


def _await_listener(server: "subprocess.Popen[str]", number: int) -> None:
    """A client gives up at once if nobody listens, and a server takes one."""
    deadline = time.monotonic() + TIME_LIMIT
    while not any(cells[1].endswith(f":{number:04X}") and cells[3] == _LISTENING
                  for table in Path("/proc/net").glob("tcp*")
                  for cells in map(str.split, table.read_text().splitlines())):
        if server.poll() is not None or time.monotonic() > deadline:
            server.kill()
            raise Failure("perftest's server did not listen:\n"
                          + server.communicate()[0].strip())
        time.sleep(0.02)
