"""Runs CTest for `./dev test`, and says why each skipped test was skipped.

Usage: run_tests.py PRESET [LABEL]

In CI a label whose tests were all skipped is a failure: it has checked nothing.
"""

import json
import os
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parent.parent


def tests_by_label(ctest: list[str]) -> dict[str, set[str]]:
    listing = subprocess.run(
        [*ctest, "--show-only=json-v1"], cwd=ROOT, check=True, stdout=subprocess.PIPE
    )
    labels: dict[str, set[str]] = defaultdict(set)
    for test in json.loads(listing.stdout)["tests"]:
        properties = {each["name"]: each["value"] for each in test.get("properties", [])}
        for label in properties.get("LABELS", []):
            labels[label].add(test["name"])
    return labels


def skip_reason(output: str) -> str:
    """GoogleTest puts the reason after "Skipped"; other tests print it last."""
    found = re.search(r": Skipped\n(.+)", output)
    return found[1] if found else (output.strip().splitlines() or ["no reason given"])[-1]


def skipped_tests(results: Path) -> dict[str, str]:
    return {
        case.attrib["name"]: skip_reason(case.findtext("system-out", ""))
        for case in ElementTree.parse(results).iter("testcase")
        if case.get("status") in ("notrun", "disabled")
    }


def main(preset: str, label: str | None = None) -> int:
    ctest = ["ctest", "--preset", preset]
    labels = tests_by_label(ctest)
    if label is not None:
        if label not in labels:
            known = ", ".join(sorted([*labels, "verbs"]))
            print(f'dev: "{label}" is not a label; {preset} has {known}', file=sys.stderr)
            return 2
        ctest += ["--label-regex", f"^{label}$"]

    # Most tests keep two processes busy.
    os.environ.setdefault("CTEST_PARALLEL_LEVEL", str(max(1, len(os.sched_getaffinity(0)) // 2)))
    results = ROOT / "build" / preset / "test-results.xml"
    results.unlink(missing_ok=True)
    status = subprocess.run([*ctest, "--output-junit", results], cwd=ROOT).returncode

    skipped = skipped_tests(results) if results.exists() else {}
    for name, reason in skipped.items():
        print(f"Skipped {name}: {reason}")
    unchecked = sorted(name for name, tests in labels.items() if tests <= skipped.keys())
    for name in unchecked:
        print(f"Every test labelled {name} was skipped.")
    return status or int(bool(unchecked and os.environ.get("CI")))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
