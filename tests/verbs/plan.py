"""Which tests run on which kernel and devices, and at what scale."""

from dataclasses import dataclass

FIRST_KERNEL = "linux-image-amd64"
SECOND_KERNEL = "linux-image-6.12-amd64"

# The conformance tests for siw and the sanitizers: each way that data travels, and that it ends.
SUBSET = (
    "AccessFault.AWrongKey",
    "AccessFault.CancellingMidwayFreesTheBuffer",
    "AccessFault.DeregistrationRacesWithAStreamOfAccesses",
    "AccessFault.TheOwnerDiesMidGet",
    "ActiveApart.EverySizeArrivesWholeAndInOrder",
    "Atomics.EachAgreesWithAModelAndSparesItsNeighbours",
    "Callbacks.OneMayAbortItsPeerWithMessagesStillArriving",
    "Callbacks.OneMayDestroyItsWorker",
    "Cancel.AReceiveEndsMidTransferAndItsBufferStaysUntouched",
    "Cancel.RacingCancelsNeverDeliverWrongBytes",
    "Close.CompletedSendsOutliveTheSendersProcess",
    "Failure.ASenderDiesMidTransfer",
    "FlowControl.SendsQueueBehindAStoppedReceiverInOrder",
    "LazyConnection.AClosedConnectionCanBeMadeAgain",
    "PutAndGet.AFenceOrdersAccessesToTheSameBytes",
    "PutAndGet.NotificationsFollowTheirDataInOrder",
    "Transfer.AVeryLargeMessageArrives",
    "Transfer.GatherAndScatterListsNeedNotAgree",
)


@dataclass(frozen=True)
class Suite:
    program: str
    filter: str  # GoogleTest's.
    scale: str
    near: str = "rxe0"
    far: str = "rxe1"


@dataclass(frozen=True)
class Machine:
    kernel: str | None  # The package that a guest boots. None is this machine.
    suites: tuple[Suite, ...]
    limit: int = 120  # Seconds for each test.

    @property
    def has_siw(self) -> bool:
        return self.kernel == FIRST_KERNEL

    def __str__(self) -> str:
        return f"a guest with {self.kernel}" if self.kernel else "this machine"


def subset(route: str) -> str:
    return ":".join(f"{pattern}/{route}" for pattern in SUBSET)


def guests(full: bool, sanitized: bool) -> list[Machine]:
    """Tests that change devices come last, so that one which fails spoils no other suite."""
    scale = "full" if full else "usual"
    # The conformance suite's sizes are meant for real processors, so it runs one scale lower.
    lower = "usual" if full else "small"
    rxe = Suite("conformance_tests", subset("verbs") if sanitized else "*/verbs", lower)
    siw = Suite("conformance_tests", subset("siw"), lower, "siw0", "siw0")
    adaptors = Suite("verbs_adaptor_tests", "*", scale)
    transport = Suite("verbs_tests", "*", scale)
    if not full:
        return [Machine(FIRST_KERNEL, (rxe, siw, adaptors, transport))]
    without_siw = (Suite(each.program, "*-*Siw*", scale) for each in (adaptors, transport))
    return [
        Machine(SECOND_KERNEL, (rxe, *without_siw), limit=600),
        Machine(FIRST_KERNEL, (siw, adaptors, transport), limit=600),
    ]


def hardware(near: str, far: str, full: bool) -> Machine:
    scale = "full" if full else "usual"
    route = "siw" if near.startswith("siw") else "verbs"
    suites = (
        Suite("conformance_tests", f"*/{route}", scale, near, far),
        Suite("verbs_adaptor_tests", "*-*Siw*", scale, near, far),
        Suite("verbs_tests", "*-*Siw*", scale, near, far),
    )
    return Machine(None, suites, limit=600 if full else 120)
