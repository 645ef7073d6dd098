"""What dcgm-exporter says of the GPUs. It names causes, and is never progress nor proof of a fault."""

from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from ... import observations as seen
from ...config import Thresholds
from ..events import Event

COLLECTION = 30  # the exporter's readings can be this old
THERMAL_BITS = 0x60  # of the reasons for throttling
HOT = 85  # degrees
SLOWED = 0.7  # of the fastest clock seen
_RESET = "A restart of the server will not do: drain the node and reset the GPU (nvidia-smi --gpu-reset)."
_REBOOT = "A restart of the server will not do: drain the node and reboot the host."
_RESTART = "Restart the server. If it returns on the same GPU, have that GPU tested."
XIDS = {
    79: ("it has fallen off the bus", _REBOOT),
    **dict.fromkeys((151, 163, 166, 167, 169, 173), ("a fault that only a reboot clears", _REBOOT)),
    54: ("its power is not connected", "A restart of the server will not do: have the card's power cables checked."),
    48: ("an uncorrectable memory error", _RESET),
    95: ("an uncontained memory error", _RESET),
    94: ("a contained memory error", _RESTART),
    **dict.fromkeys((64, 140), ("a memory error that it could not mend", _RESET)),
    **dict.fromkeys((74, *range(144, 151)), ("an NVLink error", _RESET)),
    155: ("an NVLink error", _RESET),
    **dict.fromkeys((46, 136, 156, 158), ("it has stopped working, or has lost a link", _RESET)),
    110: ("a security fault", _RESET),
    **dict.fromkeys((62, 109, 119, 120, 143), ("its firmware has failed or timed out", _RESET)),
    **dict.fromkeys((13, 31), ("a kernel has faulted", _RESTART)),
}
HARMLESS_XIDS = (0, 37, 38, 43, 44, 63, 66, 67, 92, 93, 106, 107, 121, 137, 141, 152, 153, 157, 160, 161, 162, 164, 165)
FOLLOW_ON_XIDS = (45, 154, 171, 172)  # the driver cleans up after another error, or after any process that is killed


class GpusView(NamedTuple):
    last: seen.Gpus
    fault: seen.LogCause | None
    throttled: seen.LogCause | None

    def stuck_collective(self, since: float) -> seen.LogCause | None:
        """Find a collective that spins: the GPUs look busy, and touch no memory."""
        gpus = self.last.cards if self.last.at >= since + COLLECTION else ()
        spinning = [gpu.name for gpu in gpus if (gpu.busy or 0) >= 90 and gpu.memory_busy == 0]
        if not spinning or len(gpus) < 2:
            return None
        text = f"The GPUs spin as in a stuck collective: {', '.join(spinning[:8])} busy, with no memory traffic"
        remedy = "Restart vLLM's whole process group. If it returns, check the links between the cards."
        return seen.LogCause(since, text, remedy)


@dataclass(slots=True)
class Gpus:
    hears: ClassVar[tuple[type, ...]] = (seen.Gpus,)
    LOOKS_BACK: ClassVar[float] = 2 * COLLECTION

    _last: seen.Gpus | None = None
    _fault: seen.LogCause | None = None
    _throttled: seen.LogCause | None = None
    _fastest: dict[str, float] = field(default_factory=dict)

    def view(self, now: float) -> GpusView | None:
        if self._last is None:
            return None
        still_hot = self._throttled is not None and now - self._throttled.at < 3 * COLLECTION
        return GpusView(self._last, self._fault, self._throttled if still_hot else None)

    def observe(self, event: Event, limits: Thresholds) -> None:
        assert isinstance(event, seen.Gpus)
        known = {gpu.name: gpu for gpu in self._last.cards} if self._last else {}
        self._last = event
        self._fastest = {gpu.name: max(gpu.clock or 0, self._fastest.get(gpu.name, 0)) for gpu in event.cards}
        for gpu in event.cards:
            old = known.get(gpu.name)
            # The gauge keeps the last XID for ever, so only a change is news.
            if old and (fault := _fault(old, gpu, event.at)):
                follows_another = self._fault is not None and event.at - self._fault.at < 2 * COLLECTION
                if gpu.xid in XIDS or not follows_another:
                    self._fault = fault
            if self._hot(gpu, old):
                remedy = "Check its cooling (nvidia-smi -q -d PERFORMANCE). A restart will not help."
                self._throttled = seen.LogCause(event.at, f"A GPU is throttled for heat: {gpu.name}", remedy)

    def _hot(self, gpu: seen.Gpu, old: seen.Gpu | None) -> bool:
        counted = old is not None and (gpu.thermal_time or 0) - (old.thermal_time or 0) > 1e9
        slowed = (gpu.temperature or 0) >= HOT and 0 < (gpu.clock or 0) < SLOWED * self._fastest[gpu.name]
        return counted or slowed or bool(int(gpu.throttle_bits or 0) & THERMAL_BITS)


def _fault(old: seen.Gpu, card: seen.Gpu, at: float) -> seen.LogCause | None:
    if card.xid is not None and card.xid != old.xid and card.xid not in (*HARMLESS_XIDS, *FOLLOW_ON_XIDS):
        what, remedy = XIDS.get(int(card.xid), ("see dmesg for what came before it", _RESTART))
        return seen.LogCause(at, f"A GPU reports XID {card.xid:.0f}, {what}: {card.name}", remedy)
    if old.memory_errors is not None and (card.memory_errors or 0) > old.memory_errors:
        return seen.LogCause(at, f"A GPU has new uncorrectable memory errors: {card.name}", _RESET)
    return None
