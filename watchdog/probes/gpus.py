"""Reads dcgm-exporter."""

import asyncio
import re
from collections import defaultdict

from ..clock import Clock
from ..config import Target
from ..observations import Gpu, Gpus
from ..redact import clean
from .client import QUICK
from .connections import Connections
from .http import NETWORK_ERRORS, BadReply, Endpoint, explain
from .metrics import labels_of, number

FIELDS = {
    b"XID_ERRORS": "xid",
    b"ECC_DBE_VOL_TOTAL": "memory_errors",
    b"UNCORRECTABLE_REMAPPED_ROWS": "memory_errors",
    b"ROW_REMAP_FAILURE": "memory_errors",
    b"THERMAL_VIOLATION": "thermal_time",
    b"CLOCK_THROTTLE_REASONS": "throttle_bits",
    b"CLOCKS_EVENT_REASONS": "throttle_bits",
    b"GPU_TEMP": "temperature",
    b"SM_CLOCK": "clock",
    b"GPU_UTIL": "busy",
    b"MEM_COPY_UTIL": "memory_busy",
}
MOST_CARDS = 64
MOST_SAMPLES = 7 * MOST_CARDS * len(FIELDS)  # a card has up to seven MIG instances
_SAMPLE = re.compile(rb"(?m)^DCGM_FI_DEV_(%s)(\{[^\n]{0,4000}\}) +([^ \n]{1,40})" % b"|".join(FIELDS))


def read_cards(page: bytes, pod: str) -> tuple[Gpu, ...]:
    """Where the exporter says whose each card is, only this pod's. Under MIG each instance has its own owner."""
    cards: defaultdict[str, dict[str, float]] = defaultdict(dict)
    owners: defaultdict[str, set[str]] = defaultdict(set)
    for series, text, value in _SAMPLE.findall(page)[:MOST_SAMPLES]:
        labels = labels_of(text)
        name = _name(labels)
        if owner := labels.get("pod") or labels.get("pod_name"):
            owners[name].add(owner)
        if (found := number(value)) is not None:
            cards[name][series.decode()] = found
    ours = [name for name in cards if pod in owners.get(name, ())] if pod and owners else list(cards)
    return tuple(_card(name, cards[name]) for name in ours[:MOST_CARDS])


def _name(labels: dict[str, str]) -> str:
    name = f"GPU {labels.get('gpu', '?')}"
    if instance := labels.get("GPU_I_ID"):
        name += f" (MIG instance {instance})"
    if host := labels.get("hostname") or labels.get("Hostname"):
        name += f" of {host}"
    return clean(name, 100)


def _card(name: str, values: dict[str, float]) -> Gpu:
    fields: dict[str, float] = {}
    for series, value in values.items():
        field = FIELDS[series.encode()]
        fields[field] = value + (fields.get(field, 0) if field == "memory_errors" else 0)
    return Gpu(name, **fields)


class GpuProbe:
    def __init__(self, target: Target, connections: Connections, clock: Clock) -> None:
        # The server's key and headers are not for the exporter.
        plain = Target(url=target.gpu_metrics_url).model_copy(update={"ca_file": target.ca_file})
        self._endpoint = Endpoint(plain, connections)
        self._clock = clock
        self._pod = target.labels.get("pod", "")
        self.works = False
        self.problem = ""

    async def read(self) -> Gpus | None:
        cards: tuple[Gpu, ...] = ()
        try:
            async with asyncio.timeout(QUICK):
                status, page = await self._endpoint.get("/metrics")
            cards = read_cards(page, self._pod) if status == 200 else ()
            why = f"HTTP {status}" if status != 200 else "it lists no GPU of this server"
        except BadReply as bad:
            why = str(bad)
        except NETWORK_ERRORS as error:
            why = explain(error)[1]
        self.works = bool(cards)
        self.problem = "" if cards else f"gpu_metrics_url gives no readings: {why}."
        return Gpus(self._clock.now(), cards) if cards else None
