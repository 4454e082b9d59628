"""How each MPI is made to use each back end, and the settings to try."""

from dataclasses import dataclass, replace

from .. import ucx
from .installations import Mpi

KEYS = ("own", "ucx", "fi-tcp", "fi-rxm", "fi-shm")
# To Open MPI, a provider's own reliable endpoints do not exist on loopback.
INTERFACE = "bench"


@dataclass(frozen=True)
class BackEnd:
    key: str
    transport: str
    # `NAME=value` words, which leave the MPI nothing to fall back on.
    variables: str
    # A pattern that the MPI's log must match.
    evidence: str = ""
    # The settings that compete with its defaults on two ranks.
    tunings: tuple[str, ...] = ()
    # Those that it always has when ranks outnumber CPUs.
    crowded: str = ""

    @property
    def name(self) -> str:
        return _NAMES[self.key]

    @property
    def is_libfabric(self) -> bool:
        return self.key.startswith("fi-")


_NAMES = {"headway": "Headway", "own": "The MPI's own", "ucx": "UCX",
          "fi-tcp": "libfabric's tcp", "fi-rxm": "libfabric's tcp;ofi_rxm",
          "fi-shm": "libfabric's shm"}

_UCX = " ".join(f"{name}={value}" for name, value in ucx.ALWAYS.items())
_UCX_TLS = {"shm": "UCX_TLS=self,posix,cma", "tcp": "UCX_TLS=self,tcp"}
# Fewer than in ../rows.py, because each one costs a job.
_UCX_TUNINGS = {
    "shm": ("UCX_MM_FIFO_SIZE=1024",
            *("UCX_TLS=self,posix UCX_RNDV_THRESH=inf UCX_MM_SEG_SIZE=63k "
              f"UCX_MM_FIFO_SIZE={slots}" for slots in (16, 64))),
    "tcp": ("UCX_TCP_TX_SEG_SIZE=128k UCX_TCP_RX_SEG_SIZE=128k "
            "UCX_RNDV_THRESH=inf",
            "UCX_TCP_TX_SEG_SIZE=256k UCX_TCP_RX_SEG_SIZE=256k")}
_RXM_TUNINGS = ("FI_OFI_RXM_EAGER_LIMIT=2097152",)
# By default each rank spends seconds on clearing buffers.
_RXM_CROWDED = "FI_OFI_RXM_RX_SIZE=256 FI_OFI_RXM_MSG_RX_SIZE=128"


def _open_mpi() -> list[BackEnd]:
    def pml(name: str, btl: str = "self") -> str:
        return (f"OMPI_MCA_pml={name} OMPI_MCA_btl={btl} "
                "OMPI_MCA_pml_base_verbose=10")

    ofi = f"{pml('cm')} OMPI_MCA_mtl=ofi OMPI_MCA_mtl_ofi_verbose=1"
    provider = r"mtl:ofi:prov(ider)?: "
    # Version 5 calls it sm, and still answers to the old name.
    vader = "OMPI_MCA_btl_vader"
    return [
        BackEnd("own", "shm", pml("ob1", "self,vader"), "ob1 selected",
                (f"{vader}_fbox_size=65536",
                 f"{vader}_single_copy_mechanism=none OMPI_MCA_smsc=^cma")),
        BackEnd("own", "tcp",
                f"{pml('ob1', 'self,tcp')} OMPI_MCA_btl_tcp_if_include=lo",
                "ob1 selected",
                ("OMPI_MCA_btl_tcp_eager_limit=2097152 "
                 "OMPI_MCA_btl_tcp_max_send_size=2097152",)),
        *(BackEnd("ucx", transport,
                  f"{pml('ucx')} OMPI_MCA_pml_ucx_tls=any "
                  f"OMPI_MCA_pml_ucx_devices=any {_UCX} {tls}",
                  "ucx selected", _UCX_TUNINGS[transport])
          for transport, tls in _UCX_TLS.items()),
        # In libfabric 1.17, what has since become tcp is called net.
        BackEnd("fi-tcp", "tcp",
                f"{ofi} OMPI_MCA_mtl_ofi_provider_include=tcp,net "
                f"FI_PROVIDER=^ofi_rxm FI_TCP_IFACE={INTERFACE} "
                f"FI_NET_IFACE={INTERFACE}", provider + "(tcp|net)\n"),
        BackEnd("fi-rxm", "tcp",
                f"{ofi} OMPI_MCA_mtl_ofi_provider_include=tcp;ofi_rxm "
                "FI_PROVIDER=tcp;ofi_rxm FI_TCP_IFACE=lo",
                provider + "tcp;ofi_rxm", _RXM_TUNINGS, _RXM_CROWDED)]


def _mpich() -> list[BackEnd]:
    summary = "MPIR_CVAR_DEBUG_SUMMARY=1"
    network = f"{summary} MPIR_CVAR_NOLOCAL=1 MPIR_CVAR_CH4_NETMOD"

    def ofi(key: str, transport: str, provider: str) -> BackEnd:
        return BackEnd(key, transport,
                       f"{network}=ofi FI_PROVIDER={provider} FI_TCP_IFACE=lo",
                       f"libfabric provider: {provider} ")

    # Its network is TCP, so only its own shared memory can pass the check of
    # the transport. The tunings give it a network that is cheaper to poll.
    idle = "UCX_TLS=self,posix"
    back_ends = [
        BackEnd("own", "shm",
                f"MPIR_CVAR_CH4_NETMOD=ucx {_UCX} {_UCX_TLS['tcp']}",
                tunings=(idle, f"{idle} MPIR_CVAR_CH4_CMA_ENABLE=0 "
                         "MPIR_CVAR_CH4_SHM_POSIX_IQUEUE_CELL_SIZE=65536"),
                crowded=idle),
        *(BackEnd("ucx", transport, f"{network}=ucx {_UCX} {tls}",
                  "UCX netmod", _UCX_TUNINGS[transport])
          for transport, tls in _UCX_TLS.items()),
        replace(ofi("fi-shm", "shm", "shm"), tunings=("FI_SHM_DISABLE_CMA=1",)),
        ofi("fi-tcp", "tcp", "tcp"),
        replace(ofi("fi-rxm", "tcp", "tcp;ofi_rxm"), tunings=_RXM_TUNINGS,
                crowded=_RXM_CROWDED)]
    # Open MPI yields by itself when it is oversubscribed. MPICH must be told.
    yielding = ("MPIR_CVAR_CH4_PROGRESS_THROTTLE=1 "
                "MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT=1")
    return [replace(one, crowded=f"{one.crowded} {yielding}".strip())
            for one in back_ends]


def headway(transport: str) -> BackEnd:
    """`headway run` sets the rest."""
    return BackEnd("headway", transport, f"HEADWAY_TRANSPORTS={transport}")


def rivals(mpi: Mpi, transport: str) -> list[BackEnd]:
    return [one for one in (_mpich() if mpi.is_mpich else _open_mpi())
            if one.transport == transport]
