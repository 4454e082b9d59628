"""The tables: each row's workload and target, and the UCX settings to try."""

from dataclasses import dataclass
from typing import Optional

ENGINE = "engine"


@dataclass(frozen=True)
class Metric:
    figure: str
    unit: str
    higher_is_better: bool = False

    def cost(self, value: float) -> float:
        """A number that is lower for the better of two values."""
        return 1 / value if self.higher_is_better else value


@dataclass(frozen=True)
class Row:
    key: str
    title: str
    # None for the engine's rows.
    transport: Optional[str]
    metric: Metric
    # Only an absolute row may have several, and its worst one counts.
    workloads: tuple[str, ...]
    # A ratio to the rival; in an absolute row, a bound on Headway's figure.
    target: Optional[float]
    absolute: bool = False
    # Whether to equal the target is to miss it.
    strict: bool = False
    # The key of a figure in limits.cpp.
    floor: Optional[str] = None
    # UCX settings that compete with its defaults.
    tunings: tuple[str, ...] = ()
    # What the rival runs, where the target names another workload than Headway's.
    rival_workload: Optional[str] = None
    # Whether the rival is Headway itself, on `rival_workload`.
    against_itself: bool = False
    congestion_control: Optional[str] = None

    @property
    def group(self) -> str:
        return self.transport or ENGINE


_SHM_SMALL = ("UCX_MM_FIFO_SIZE=1024",
              "UCX_MM_FIFO_SIZE=1024 UCX_MM_FIFO_ELEM_SIZE=64")
# Without cma, both cores copy through the FIFO. A segment is under 64 KiB.
_SHM_EAGER = "UCX_TLS=posix UCX_RNDV_THRESH=inf"
_SHM_LARGE = ("UCX_TLS=posix",
              f"{_SHM_EAGER} UCX_MM_SEG_SIZE=33k UCX_MM_FIFO_SIZE=32",
              f"{_SHM_EAGER} UCX_MM_SEG_SIZE=63k UCX_MM_FIFO_SIZE=16",
              f"{_SHM_EAGER} UCX_MM_SEG_SIZE=63k UCX_MM_FIFO_SIZE=64")
_TCP_LARGE = ("UCX_TCP_TX_SEG_SIZE=128k UCX_TCP_RX_SEG_SIZE=128k "
              "UCX_RNDV_THRESH=inf",
              "UCX_TCP_TX_SEG_SIZE=256k UCX_TCP_RX_SEG_SIZE=256k",
              "UCX_RNDV_SCHEME=put_zcopy UCX_RNDV_THRESH=32k")

_BANDWIDTH = Metric("gigabytes_per_s", "GB/s", higher_is_better=True)
_MATCH = Metric("match_us", "µs")
_STREAM_1M = ("stream --size 1048576 --window 16",)


def _rows(transport: str) -> list[Row]:
    shm = transport == "shm"
    small = _SHM_SMALL if shm else ()
    large = _SHM_LARGE if shm else _TCP_LARGE
    one_way = "cache-line" if shm else "tcp-latency"
    copy = "split-copy" if shm else "tcp-stream"
    one_control = [] if shm else [
        Row("stream-1m-reno", "1 MiB stream, both on Reno", transport,
            _BANDWIDTH, _STREAM_1M, None, floor=copy, tunings=large,
            congestion_control="reno")]
    return [
        Row("latency", "8-byte latency, median", transport,
            Metric("one_way_us", "µs"), ("latency",), 0.95,
            floor=one_way, tunings=small),
        Row("tail", "8-byte round trip, p99.9", transport,
            Metric("round_trip_p999_us", "µs"), ("latency --ms 200",), 1.5,
            floor=one_way, tunings=small),
        Row("rate", "8-byte rate, 256 in flight", transport,
            Metric("million_per_s", "M/s", higher_is_better=True), ("rate",),
            2 if shm else 30, floor="ring" if shm else None, tunings=small),
        Row("stream-64k", "64 KiB stream", transport, _BANDWIDTH,
            ("stream --size 65536 --window 64",), 2.5 if shm else 1.5,
            floor=copy, tunings=large),
        Row("stream-1m", "1 MiB stream", transport, _BANDWIDTH, _STREAM_1M,
            1.4 if shm else 1, floor=copy, tunings=large),
        *one_control,
        Row("overlap", "32 MiB to a receiver that computes", transport,
            Metric("transfer_ms", "ms"), ("overlap",), 1.5 if shm else 2.5,
            floor=copy, tunings=large,
            rival_workload="overlap --compute-ms 0"),
        Row("burst", "Last of ten, then the sender computes", transport,
            Metric("last_of_ten_us", "µs"), ("burst",), 1.5 if shm else 3,
            floor=one_way),
        Row("match-full", "100,000 receives, full mask", transport, _MATCH,
            ("match",), 0.5),
        Row("match-partial", "100,000 receives, partial mask", transport,
            _MATCH, ("match --ignored-bits 16 --sample 200",), 0.5),
        Row("idle", "CPU while blocked", transport,
            Metric("cpu_percent", "%"), ("idle --ms 2000",), 0.2,
            absolute=True, strict=True),
        Row("flood", "Growth when offered 1 GiB", transport,
            Metric("growth_mib", "MiB"),
            tuple(f"flood --size {size}"
                  for size in (64, 4 << 10, 64 << 10, 1 << 20)),
            32, absolute=True, strict=True),
    ]


def _engine_rows() -> list[Row]:
    latency = Metric("median_us", "µs")
    pair = Metric("pair_ns", "ns")
    few, many = "--pending 1000", "--pending 1000000"
    return [
        Row("post-latency", "Post to a sleeping loop, median", None, latency,
            ("post-latency",), 1.05, floor="epoll-wake"),
        Row("post-rate", "Posts from another thread", None,
            Metric("million_per_s", "M/s", higher_is_better=True),
            ("post-rate",), 1, strict=True),
        Row("wake-10", "Wake to handler, 10 descriptors", None, latency,
            ("wake --descriptors 10",), 1.05, floor="epoll-wake"),
        Row("wake-10k", "Wake to handler, 10,000 descriptors", None, latency,
            ("wake --descriptors 10000",), 1.05, floor="epoll-wake"),
        Row("timers-1k", "Timer start and cancel, 1,000 pending", None, pair,
            (f"timers {few}",), 1, strict=True),
        Row("timers-1m", "Timer start and cancel, 1,000,000 pending", None,
            pair, (f"timers {many}",), 1, strict=True),
        Row("timer-growth", "64 hot timers of 1,000,000, against of 1,000",
            None, pair, (f"timers {many} --hot 64",), 2, strict=True,
            rival_workload=f"timers {few} --hot 64", against_itself=True),
        Row("timer-bytes", "Memory for each pending timer", None,
            Metric("each_bytes", "B"), (f"timer-bytes {many}",), 96,
            absolute=True),
    ]


GROUPS = ("shm", "tcp", ENGINE)
ROWS = [*_rows("shm"), *_rows("tcp"), *_engine_rows()]
