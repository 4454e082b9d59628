"""The two RDMA ports of a run over verbs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .programs import Failure

# A counter may be a few milliseconds old, so two never agree exactly.
_CROSSING_SHARE = 0.95


@dataclass(frozen=True)
class Port:
    device: str
    number: str

    @staticmethod
    def named(name: str) -> "Port":
        """`name` is a device, with or without `:PORT`."""
        device, _, number = name.partition(":")
        port = Port(device, number or "1")
        if not port.folder.is_dir():
            raise Failure(f"there is no RDMA port {port}")
        return port

    def __str__(self) -> str:
        return f"{self.device}:{self.number}"

    @property
    def folder(self) -> Path:
        return Path("/sys/class/infiniband", self.device, "ports", self.number)

    @property
    def is_soft_roce(self) -> bool:
        return (self.folder / "hw_counters/rdma_sends").exists()

    def packets(self) -> tuple[int, int]:
        """How many Soft-RoCE has sent, and how many its interface has."""
        interface = (self.folder / "gid_attrs/ndevs/0").read_text().strip()
        link = Path("/sys/class/net", interface, "statistics/tx_packets")
        return (int((self.folder / "hw_counters/sent_pkts").read_text()),
                int(link.read_text()))


@dataclass(frozen=True)
class Ports:
    leader: Port
    follower: Port

    def __str__(self) -> str:
        return f"{self.leader},{self.follower}"

    @property
    def are_soft_roce(self) -> bool:
        return self.leader.is_soft_roce and self.follower.is_soft_roce

    @contextmanager
    def crossed_by(self, program: str) -> Iterator[None]:
        """Fails unless both ports sent, and their packets took the link.

        Within one Soft-RoCE device they take a short cut, which is faster.
        """
        watched = self.are_soft_roce and self.leader != self.follower
        ports = (self.leader, self.follower) if watched else ()
        before = [port.packets() for port in ports]
        yield
        for port, earlier in zip(ports, before):
            sent, crossed = (
                new - old for new, old in zip(port.packets(), earlier))
            if sent == 0 or crossed < sent * _CROSSING_SHARE:
                raise Failure(f"in {program}, {port} sent {sent} packets, "
                              f"and its link carried {crossed}")
