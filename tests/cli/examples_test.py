"""The example programs, and `dev`."""

import os
import shlex
import tempfile
import unittest
from pathlib import Path

from programs import PATIENCE, PROGRAMS, SOURCE, next_line, run, started

TRANSFER = PROGRAMS / "transfer"


class Examples(unittest.TestCase):
    def test_hello_greets(self) -> None:
        result = run(PROGRAMS / "hello", transports="tcp")
        self.assertEqual((result.returncode, result.stdout), (0, "hello over tcp\n"))

    def test_each_is_short(self) -> None:
        for example in ("event_loop.cpp", "transfer.cpp"):
            self.assertLess((SOURCE / "examples" / example).read_text().count("\n"), 80, example)

    def test_event_loop_echoes_and_ends(self) -> None:
        expected = [f"echoed {word}" for word in ("one", "two", "three")] + ["served 3 in all"]
        for transport in ("shm", "tcp"):
            for progress in ("auto", "dedicated"):
                result = run(PROGRAMS / "event_loop", transports=transport, progress=progress)
                self.assertEqual((result.returncode, result.stderr), (0, ""))
                lines = result.stdout.splitlines()
                self.assertIn("tick: served 0 so far", lines)
                self.assertEqual([line for line in lines if not line.startswith("tick")], expected)

    def test_transfer_copies_files_of_any_size(self) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            original, copy = Path(scratch, "a file"), Path(scratch, "its copy")
            for transport in ("shm", "tcp"):
                for size in (0, 1, 5_000_001):
                    original.write_bytes(os.urandom(size))
                    with started(TRANSFER, "receive", "127.0.0.1:0", copy) as receiver:
                        address = next_line(receiver).split()[-1]
                        sender = run(TRANSFER, "send", address, original, transports=transport)
                        self.assertEqual((sender.returncode, sender.stderr), (0, ""))
                        self.assertIn(f"{size} bytes came over {transport}", next_line(receiver))
                        self.assertEqual(receiver.wait(PATIENCE), 0)
                    self.assertEqual(copy.read_bytes(), original.read_bytes())

    def test_dev_explains_misuse(self) -> None:
        for arguments, complaint in (
            ("", "name a command"),
            ("biuld", '"biuld" is not a command'),
            ("demo 'no such file'", '"no such file" is not a file'),
            ("test cli settings", "one label"),
        ):
            result = run(SOURCE / "dev", *shlex.split(arguments))
            self.assertEqual(result.returncode, 2)
            self.assertIn(complaint, result.stderr)


if __name__ == "__main__":
    unittest.main()
