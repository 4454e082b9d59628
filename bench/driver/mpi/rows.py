"""The rows under MPI. Their targets are against the best back end of all."""

from dataclasses import replace

from ..rows import Metric, Row

MPI = "mpi"
CROWD = "crowd"
HPCC = "hpcc"

_STEP = Metric("step_us", "µs")
_HALO = "halo --size 262144 --ms 60"

# The title, and the name in HPC Challenge's summary, of each main figure.
HPCC_FIGURES = (
    ("HPL", Metric("HPL_Tflops", "Gflop/s", True, 1e3)),
    ("PTRANS", Metric("PTRANS_GBs", "GB/s", True)),
    ("RandomAccess", Metric("MPIRandomAccess_GUPs", "M/s", True, 1e3)),
    ("FFT", Metric("MPIFFT_Gflops", "Gflop/s", True)),
    ("ring latency", Metric("RandomlyOrderedRingLatency_usec", "µs")),
    ("ring bandwidth",
     Metric("RandomlyOrderedRingBandwidth_GBytes", "GB/s", True)))


def _rows(transport: str) -> list[Row]:
    return [
        Row("latency", "8-byte latency, median", transport,
            Metric("one_way_us", "µs"), ("latency --ms 60 --trips 1000",), 1),
        Row("rate", "8-byte rate, 256 in flight", transport,
            Metric("million_per_s", "M/s", higher_is_better=True),
            ("rate --ms 80",), 1),
        Row("stream-1m", "1 MiB stream", transport,
            Metric("gigabytes_per_s", "GB/s", higher_is_better=True),
            ("stream --size 1048576 --window 16 --ms 100",), 1),
        Row("overlap", "32 MiB to a rank that computes", transport,
            Metric("transfer_ms", "ms"), ("overlap",),
            1.5 if transport == "shm" else 2.5,
            rival_workload="overlap --compute-ms 0"),
        Row("halo", "Halo exchange during work", transport, _STEP, (_HALO,),
            None),
        Row("halo-uneven", "Halo exchange during uneven work", transport, _STEP,
            (f"{_HALO} --skew 50",), None),
        Row(CROWD, "16 ranks on 2 CPUs", transport, _STEP,
            ("crowd --size 1024 --ms 200",), None),
        *(Row(HPCC, f"HPC Challenge, {title}", transport, metric, (HPCC,), None)
          for title, metric in HPCC_FIGURES)]


def against_libfabric(row: Row) -> Row:
    """Where Headway must be level with all, it must be ahead of these."""
    return replace(row, target=1 if row.target == 1 else None, strict=True)


OVERHEAD = [
    Row(f"overhead-{workload}", title, "shm", metric, (workload,), 15,
        by_difference=True, against_itself=True, table=MPI)
    for workload, title, metric in (
        ("latency", "8-byte latency, median",
         Metric("one_way_us", "ns", scale=1e3)),
        ("rate", "Each 8-byte message, 256 in flight", Metric("each_ns", "ns")))]
ROWS = [*OVERHEAD, *(replace(row, table=MPI)
                     for transport in ("shm", "tcp")
                     for row in _rows(transport))]
