"""Hosts made of network namespaces, on a bridge. The caller must be in a private one itself."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from installations import Mpi

_BRIDGE = "cluster0"
_NETWORK = "192.0.2"  # Reserved for documentation.


@dataclass(frozen=True)
class Cluster:
    addresses: dict[str, str]  # By host name.
    ssh: Path

    def start(self, mpi: Mpi, ranks: dict[str, int]) -> list[str]:
        """What goes before a program to run so many ranks on each host, and none here."""
        hosts = ",".join(f"{self.addresses[name]}:{count}" for name, count in ranks.items())
        start = mpi.start(sum(ranks.values()))
        if mpi.family == "mpich":
            return [*start, "-hosts", hosts, "-iface", _BRIDGE,
                    "-launcher", "ssh", "-launcher-exec", str(self.ssh)]
        agent = ["--mca", "plm_rsh_agent"] if mpi.version < 5 else ["--prtemca", "plm_ssh_agent"]
        prefix = ["--prefix", str(mpi.prefix)] if mpi.prefix else []
        return [*start, "--host", hosts, *agent, str(self.ssh), *prefix]


def _ip(commands: str, *enter: str) -> None:
    program = shutil.which("ip", path=f"{os.environ['PATH']}:/usr/sbin:/sbin") or "ip"
    subprocess.run([*enter, program, "-batch", "-"], input=commands, text=True, check=True)


@contextmanager
def _host(name: str, address: str) -> Iterator[int]:
    """Gives the pid of a process that holds the host's namespaces until its input closes."""
    with subprocess.Popen(
        ["unshare", "--net", "--uts", "sh", "-c", 'hostname "$0" && hostname && exec cat', name],
        stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
    ) as holder:
        assert holder.stdout and holder.stdout.readline() == f"{name}\n"
        _ip(f"link add {name} type veth peer name eth0 netns {holder.pid}\n"
            f"link set {name} master {_BRIDGE} up\n")
        try:
            _ip(f"link set lo up\naddress add {address}/24 dev eth0\nlink set eth0 up\n",
                "nsenter", f"--target={holder.pid}", "--net")
            yield holder.pid
        finally:
            _ip(f"link delete {name}\n")


@contextmanager
def cluster(*names: str) -> Iterator[Cluster]:
    addresses = {name: f"{_NETWORK}.{number}" for number, name in enumerate(names, 1)}
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hosts")))
        _ip(f"link add {_BRIDGE} up type bridge\naddress add {_NETWORK}.254/24 dev {_BRIDGE}\n")
        stack.callback(_ip, f"link delete {_BRIDGE}\n")
        for name, address in addresses.items():
            (folder / address).write_text(f"{stack.enter_context(_host(name, address))}\n")
        (folder / "ssh").symlink_to(Path(__file__).resolve().with_name("ssh_stand_in.sh"))
        yield Cluster(addresses, folder / "ssh")
