"""Finds the installations of UCX."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from .programs import Failure, Program, Rival

_REPOSITORY = Path(__file__).resolve().parents[2]

# The memory hooks serve only RDMA and GPUs, and add 0.4 s to each start.
ALWAYS = {
    "UCX_NET_DEVICES": "lo",
    "UCX_MEM_EVENTS": "n",
    "UCX_MEM_MMAP_HOOK_MODE": "none",
    "UCX_MEMTYPE_CACHE": "n",
    "UCX_VFS_ENABLE": "n",
    "UCX_WARN_UNUSED_ENV_VARS": "n",
}
# Here the hooks stay, for the cache of registrations. On Soft-RoCE, UCX 1.13
# hangs if it checks each packet's GID.
_OVER_VERBS = {
    "UCX_UD_ETH_DGID_CHECK": "n",
    "UCX_MEMTYPE_CACHE": "n",
    "UCX_VFS_ENABLE": "n",
    "UCX_WARN_UNUSED_ENV_VARS": "n",
}


def find(program: Program, workload: str,
         prefixes: Sequence[Path]) -> list[Rival]:
    """The UCX that `program` was linked to, and each other version found.

    Each is identified by a run of `workload`, which should be short.
    """
    named = [*prefixes, *paths_in("UCX_PREFIX")]
    for prefix in named:
        if not _holds_ucx(prefix):
            raise Failure(f"{prefix} has no lib/libucp.so.0")
    if not program.path.exists():
        return []

    usual = [_REPOSITORY / "build" / "ucx", *paths_in("CONDA_PREFIX")]
    environments = [ALWAYS] + [
        {"LD_LIBRARY_PATH": str(prefix.resolve() / "lib"), **ALWAYS}
        for prefix in named + usual if _holds_ucx(prefix)]
    found: dict[str, Rival] = {}
    for environment in environments:
        rival = Rival.identify(replace(program, environment=environment),
                               workload, "shm")
        found.setdefault(rival.version, rival)
    return list(found.values())


def over_verbs(program: Program) -> list[Rival]:
    """Only the UCX that `program` was linked to: each run takes seconds."""
    if not program.path.exists():
        return []
    environment = {**program.environment, **_OVER_VERBS}
    return [Rival("UCX", "", replace(program, environment=environment))]


def paths_in(variable: str) -> list[Path]:
    value = os.environ.get(variable, "")
    return [Path(path) for path in value.split(os.pathsep) if path]


def _holds_ucx(prefix: Path) -> bool:
    return (prefix / "lib" / "libucp.so.0").exists()
