"""What dcgm-exporter says of the GPUs. It names causes, and is never progress nor proof of a fault."""

from dataclasses import dataclass, field

from ... import observations as seen
from ...config import Thresholds

COLLECTION = 30  # the exporter's readings can be this old
THERMAL_BITS, HOT, SLOWED = 0x60, 85, 0.7
_RESET = "A restart of the server will not do: drain the node and reset the GPU (nvidia-smi --gpu-reset)."
_REBOOT = "A restart of the server will not do: drain the node and reboot the host."
_RESTART = "Restart the server. If it returns on the same GPU, have that GPU tested."
XIDS = {
    79: ("it has fallen off the bus", _REBOOT),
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
HARMLESS_XIDS = (0, 37, 38, 43, 44, 63, 66, 67, 92, 93, 106, 107, 121, 137, 141, 152, 153, 157, 160, 161)
FOLLOW_ON_XIDS = (45, 154, 171, 172)  # the driver cleans up after another error, or after any process that is killed


@dataclass(slots=True)
class Cards:
    last: seen.Gpus | None = None
    fault: seen.LogCause | None = None
    throttled: seen.LogCause | None = None
    _fastest: dict[str, float] = field(default_factory=dict)

    def observe(self, event: seen.Gpus, limits: Thresholds) -> None:
        before, self.last = self.last, event
        known = {card.name: card for card in before.cards} if before else {}
        self._fastest = {card.name: max(card.clock or 0, self._fastest.get(card.name, 0)) for card in event.cards}
        for card in event.cards:
            # The gauge keeps the last XID for ever, so only a change is news.
            if (old := known.get(card.name)) and (fault := _fault(old, card, event.at)):
                follows = self.fault and event.at - self.fault.at < 2 * COLLECTION and card.xid not in XIDS
                self.fault = self.fault if follows else fault
            if self._hot(card, old):
                remedy = "Check its cooling (nvidia-smi -q -d PERFORMANCE). A restart will not help."
                self.throttled = seen.LogCause(event.at, f"A GPU is throttled for heat: {card.name}", remedy)

    def _hot(self, card: seen.Gpu, old: seen.Gpu | None) -> bool:
        counted = old is not None and (card.thermal_time or 0) - (old.thermal_time or 0) > 1e9
        slowed = (card.temperature or 0) >= HOT and 0 < (card.clock or 0) < SLOWED * self._fastest[card.name]
        return counted or slowed or bool(int(card.throttle_bits or 0) & THERMAL_BITS)

    def stuck_collective(self, since: float) -> seen.LogCause | None:
        """Its kernels spin: the cards look busy, and touch no memory."""
        cards = self.last.cards if self.last and self.last.at >= since + COLLECTION else ()
        spinning = [card.name for card in cards if (card.busy or 0) >= 90 and card.memory_busy == 0]
        if not spinning or len(cards) < 2:
            return None
        text = f"The GPUs spin as in a stuck collective: {', '.join(spinning[:8])} busy, with no memory traffic"
        return seen.LogCause(
            since, text, "Restart vLLM's whole process group. If it returns, check the links between the cards."
        )


def _fault(old: seen.Gpu, card: seen.Gpu, at: float) -> seen.LogCause | None:
    if card.xid is not None and card.xid != old.xid and card.xid not in (*HARMLESS_XIDS, *FOLLOW_ON_XIDS):
        what, remedy = XIDS.get(int(card.xid), ("see dmesg for what came before it", _RESTART))
        return seen.LogCause(at, f"A GPU reports XID {card.xid:.0f}, {what}: {card.name}", remedy)
    if old.memory_errors is not None and (card.memory_errors or 0) > old.memory_errors:
        return seen.LogCause(at, f"A GPU has new uncorrectable memory errors: {card.name}", _RESET)
    return None
