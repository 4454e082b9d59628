"""An emulated machine with two Soft-RoCE devices, and a link between them."""

import os
import sys
from pathlib import Path
from typing import NoReturn

_REPOSITORY = Path(__file__).resolve().parents[2]
_DEVICES = "rxe0,rxe1"
# Each run has its own limit. This one is for a guest that has stopped.
_TIME_LIMIT = 3600


def enter(programs: Path) -> NoReturn:
    """Restarts this program in a new guest, and names the devices there."""
    command = [sys.executable, str(_REPOSITORY / "bench/run.py"), *sys.argv[1:],
               "--programs", str(programs.resolve()), "--devices", _DEVICES]
    # Of what is under /tmp, the guest sees only the current directory.
    if _REPOSITORY.is_relative_to("/tmp"):
        os.chdir(_REPOSITORY)
    else:
        os.chdir(programs)
    rig = str(_REPOSITORY / "tools/rdma-guest")
    os.execv(rig, [rig, "--timeout", str(_TIME_LIMIT), "--", *command])
