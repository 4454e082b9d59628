"""The command line."""

import argparse
import platform
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from . import namespace, report, ucx
from .measure import Bench, Result
from .programs import Failure, Program
from .rows import ROWS, TRANSPORTS, Row

_RELEASE_PROGRAMS = Path(__file__).resolve().parents[2] / "build/release/bench"


def _parse() -> tuple[argparse.Namespace, list[Row]]:
    keys = list(dict.fromkeys(row.key for row in ROWS))
    parser = argparse.ArgumentParser(
        description="Measures Headway against UCX in interleaved rounds.")
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW",
        help=f"any of {', '.join(keys)}; by default all")
    add("-t", "--transport", choices=TRANSPORTS, help="by default both")
    add("-r", "--rounds", type=int, default=7, help="rounds to keep (7)")
    add("--programs", type=Path, default=_RELEASE_PROGRAMS, metavar="DIR",
        help="the bench folder of a build (build/release/bench)")
    add("--ucx-prefix", type=Path, action="append", default=[], metavar="DIR",
        help="another UCX; UCX_PREFIX, build/ucx and CONDA_PREFIX are "
        "searched too")
    add("--ucx-settings", metavar="'NAME=VALUE ...'",
        help="use these instead of the best; '' leaves UCX untuned")
    add("--no-ucx", action="store_true", help="measure Headway alone")
    add("--options", default="", metavar="'--NAME N ...'",
        help="add to every workload, as in --options='--stride 8'")
    add("-v", "--verbose", action="store_true",
        help="show each command and its output")
    formats = parser.add_mutually_exclusive_group()
    for flag, writer in (("json", report.as_json),
                         ("markdown", report.as_markdown)):
        formats.add_argument(f"--{flag}", dest="writer", const=writer,
                             action="store_const", help=f"write {flag}")
    parser.set_defaults(writer=report.as_text)

    options = parser.parse_args()
    for key in options.rows:
        if key not in keys:
            parser.error(f"no row is named {key}; try {', '.join(keys)}")
    if options.rounds < 1:
        parser.error("--rounds is at least 1")
    if not all("=" in word for word in (options.ucx_settings or "").split()):
        parser.error("--ucx-settings takes NAME=VALUE words")
    rows = [row for row in ROWS if row.key in (options.rows or keys)
            and options.transport in (None, row.transport)]
    if not rows:
        parser.error(f"those rows do not run over {options.transport}")
    return options, rows


def _prepare(options: argparse.Namespace) -> Bench:
    def program(name: str) -> Program:
        return Program(options.programs.resolve() / name, options.verbose)

    headway = program("bench-headway")
    if not headway.path.exists():
        raise Failure(f"{headway.path} is missing: build the target "
                      "bench-programs, or pass --programs")
    installations = [] if options.no_ucx else ucx.find(
        program("bench-ucx"), options.ucx_prefix)
    return Bench(headway, program("bench-limits"), installations,
                 options.rounds, options.ucx_settings, options.options)


def _describe(bench: Bench) -> str:
    cpu = next((line.partition(":")[2].strip()
                for line in Path("/proc/cpuinfo").read_text().splitlines()
                if line.startswith("model name")), platform.machine())
    versions = " and ".join(one.version for one in bench.installations)
    rival = f"against UCX {versions}" if versions else "without UCX"
    return (f"Headway {rival}, on {cpu} with Linux {platform.release()}, "
            f"where TCP defaults to {namespace.default_congestion_control()}.")


def _measure(bench: Bench, rows: Sequence[Row]) -> list[Result]:
    results = []
    for number, row in enumerate(rows, 1):
        start = time.monotonic()
        results.append(bench.measure(row))
        print(f"[{number}/{len(rows)}] {row.key} over {row.transport}: "
              f"{time.monotonic() - start:.0f} s", file=sys.stderr)
    return results


def main() -> int:
    """Fails if a row could not be measured, but not for a missed target."""
    options, rows = _parse()
    try:
        namespace.enter()
        bench = _prepare(options)
        results = _measure(bench, rows)
    except (Failure, OSError) as failure:
        print(f"bench: {failure}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    print(options.writer(_describe(bench), results))
    return int(any(result.failure for result in results))
