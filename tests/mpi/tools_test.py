"""libfabric's own programs, on the system's libfabric and on that of each further MPI."""

import re
import shutil
import time
import unittest
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import launcher
from installations import prefixes
from traffic import Moved

CONTROL_PORT = 7592  # Below those that the system hands out.
LARGEST_PING = 6 << 20


def copies_of(tool: str) -> Iterator[list[str]]:
    """A command for each libfabric. Some come without tools, and then the system's load them."""
    system = shutil.which(tool)
    if system is None:
        raise unittest.SkipTest(f"{tool} is not installed")
    yield [system]
    for prefix in prefixes():
        if (prefix / "lib/libfabric.so.1").exists():
            program = shutil.which(tool, path=prefix / "bin") or system
            yield ["env", f"LD_LIBRARY_PATH={prefix / 'lib'}", program]


def await_listening(server: launcher.Job) -> None:
    """fi_pingpong's client tries only once, and its server gives no sign of being ready."""
    listening = re.compile(rf":{CONTROL_PORT:04X} 0+:0000 0A ")
    deadline = time.monotonic() + launcher.PATIENCE
    while not listening.search(Path("/proc/net/tcp").read_text()):
        if server.process.poll() is not None or time.monotonic() > deadline:
            raise AssertionError(f"the server did not listen:\n{server.finish().output}")
        time.sleep(0.01)


class Tools(unittest.TestCase):
    def test_fi_info_describes_the_provider(self) -> None:
        for fi_info in copies_of("fi_info"):
            with self.subTest(fi_info):
                result = launcher.run([*fi_info, "--verbose"], {})
                result.check_succeeded()
                self.assertEqual(set(re.findall(r"prov_name: (.*)", result.output)), {"headway"})
                self.assertEqual(set(re.findall(r" type: (FI_EP_.*)", result.output)),
                                 {"FI_EP_RDM"})
                offered = set(re.findall(r"caps: \[ (.*) \]", result.output)[0].split(", "))
                self.assertLessEqual({"FI_MSG", "FI_TAGGED", "FI_RMA", "FI_ATOMIC"}, offered)

    def test_fi_info_lists_the_provider_and_its_variable(self) -> None:
        for fi_info in copies_of("fi_info"):
            with self.subTest(fi_info):
                self.assertRegex(launcher.run([*fi_info, "--list"], {}).output, r"(?m)^headway:$")
                self.assertIn("FI_HEADWAY_REPORT", launcher.run([*fi_info, "--env"], {}).output)

    def test_fi_info_is_told_why_its_hints_are_refused(self) -> None:
        for fi_info in copies_of("fi_info"):
            with self.subTest(fi_info):
                result = launcher.run([*fi_info, "--ep_type=FI_EP_DGRAM"], {"FI_LOG_LEVEL": "info"})
                self.assertNotEqual(result.status, 0)
                self.assertIn("fi_getinfo: -61", result.output)
                self.assertRegex(result.output, r":headway:.*FI_EP_RDM")

    def ping_pong(self, mode: str) -> None:
        rounds = 20 if launcher.FULL else 2
        options = ["-p", "headway", "-e", "rdm", "-m", mode, "-c", "-I", str(rounds), "-S", "all"]
        for program, transport in product(copies_of("fi_pingpong"), ("shm", "tcp")):
            command, variables = [*program, *options], launcher.over(transport)
            with (self.subTest(program, transport=transport),
                  launcher.started([*command, "-B", str(CONTROL_PORT)], variables) as server):
                await_listening(server)
                client = launcher.run([*command, "-P", str(CONTROL_PORT), "127.0.0.1"], variables)
                client.check_succeeded()
                moved = Moved(sent=rounds * LARGEST_PING, received=rounds * LARGEST_PING)
                for result in (client, server.finish()):
                    result.check_carried(1, moved, {transport})

    def test_fi_pingpong_with_messages(self) -> None:
        self.ping_pong("msg")

    def test_fi_pingpong_with_tagged_messages(self) -> None:
        self.ping_pong("tagged")


if __name__ == "__main__":
    launcher.main()
