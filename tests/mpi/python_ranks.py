"""An mpi4py program. Its `recv` is a matched probe, since it does not know the size."""

import importlib
import os
import socket
from array import array
from random import Random

MPI = importlib.import_module("mpi4py.MPI")  # It has no annotations.

world = MPI.COMM_WORLD
rank, ranks = world.rank, world.size
left, right = (rank - 1) % ranks, (rank + 1) % ranks
SIZES = (0, 10, 10_000, 1_000_000)


def contents(author: int, size: int) -> bytes:
    return Random(author + size).randbytes(size)


def objects() -> None:
    for size in SIZES:
        send = world.isend({"from": rank, "data": contents(rank, size)}, dest=right, tag=1)
        assert world.recv() == {"from": left, "data": contents(left, size)}
        send.wait()


def buffers() -> None:
    for size in SIZES:
        arrived = bytearray(size)
        world.Sendrecv(contents(rank, size), dest=right, recvbuf=arrived, source=left)
        assert arrived == contents(left, size)


def collectives() -> None:
    assert world.bcast(contents(rank, 100_000), root=0) == contents(0, 100_000)
    assert world.allgather(rank) == list(range(ranks))
    assert world.alltoall([(rank, peer) for peer in range(ranks)]) == [
        (peer, rank) for peer in range(ranks)]
    total = array("q", [rank] * 1000)
    world.Allreduce(MPI.IN_PLACE, total)
    assert total == array("q", [sum(range(ranks))] * 1000)


def window() -> None:
    memory, outgoing = bytearray(SIZES[-1]), contents(rank, SIZES[-1])
    shared = MPI.Win.Create(memory, comm=world)
    shared.Fence()
    shared.Put(outgoing, right)
    shared.Fence()
    assert memory == contents(left, SIZES[-1])
    shared.Free()


for step in (objects, buffers, collectives, window):
    step()
    world.Barrier()
moved = 2 * sum(SIZES)
os.write(1, f"passed: host={socket.gethostname()} pid={os.getpid()} sent={moved} received={moved} "
            "accesses=1\n".encode())
