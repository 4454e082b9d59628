"""The rows over verbs. They are sized for devices that move 20 MB/s."""

from dataclasses import replace
from typing import Optional

from .rows import Metric, Row

VERBS = "verbs"

_ONE_WAY = Metric("one_way_us", "µs")
_BANDWIDTH = Metric("gigabytes_per_s", "MB/s", higher_is_better=True, scale=1e3)
_EACH = Metric("each", "")

_LATENCY = "latency --ms 300 --trips 2000"
_LARGE = "--size 1048576 --window 4 --ms 600"


def _row(key: str, title: str, metric: Metric, workload: str,
         target: Optional[float], *tunings: str) -> Row:
    return Row(key, title, VERBS, metric, (workload,), target, tunings=tunings,
               table=VERBS)


_NO_FLOW_CONTROL = "UCX_RC_FC_ENABLE=n"
UCX_WRITES = "UCX_RNDV_SCHEME=put_zcopy"

BESIDE_UCX = (
    _row("latency", "8-byte latency, median", _ONE_WAY, _LATENCY, 1,
         _NO_FLOW_CONTROL),
    _row("rate", "8-byte rate, 256 in flight",
         Metric("million_per_s", "k/s", higher_is_better=True, scale=1e3),
         "rate --ms 300", None, _NO_FLOW_CONTROL),
    _row("stream-1m", "1 MiB stream", _BANDWIDTH, f"stream {_LARGE}", None,
         UCX_WRITES),
    _row("put-1m", "1 MiB puts", _BANDWIDTH, f"put-stream {_LARGE}", None))

BESIDE_RAW = (
    _row("raw-latency", "8-byte latency, median", _ONE_WAY, _LATENCY, 1.15,
         "--inline_size=64"),
    _row("raw-stream-1m", "1 MiB stream", _BANDWIDTH, f"stream {_LARGE}", 0.9),
    _row("raw-put-1m", "1 MiB puts", _BANDWIDTH, f"put-stream {_LARGE}", 0.9))

COSTS = tuple(replace(row, absolute=True) for row in (
    # The margin is for keep-alive.
    _row("requests", "Work requests for each 8-byte message", _EACH,
         "requests --trips 2000", 1.01),
    _row("allocations", "Allocations for each 8-byte message", _EACH,
         "allocations --trips 2000", 0),
    replace(_row("connection", "Memory of an idle connection",
                 Metric("own_kib", "KiB"), "connections", 32), strict=True,
            details=(("heap_kib", "Heap"), ("pools_kib", "Pools"),
                     ("queues_kib", "The provider's queues, not counted"))),
    _row("unattended", "32 MiB while both sides sleep",
         Metric("transfer_ms", "ms"), "unattended", None),
    replace(_row("idle", "CPU while blocked", Metric("cpu_percent", "%"),
                 "idle --ms 4000", 0.2), strict=True)))

ROWS = (*BESIDE_RAW, *BESIDE_UCX, *COSTS)
