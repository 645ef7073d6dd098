"""Reads dcgm-exporter."""

import asyncio
import re
from collections import defaultdict

from ..clock import Clock
from ..config import Target
from ..observations import Gpu, Gpus
from ..redact import clean
from .http import NETWORK_ERRORS, BadReply, Connections, Endpoint, explain
from .metrics import labels_of, number
from .scraper import QUICK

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
_SAMPLE = re.compile(rb"(?m)^DCGM_FI_DEV_(%s)(\{[^\n]{0,4000}\}) +([^ \n]{1,40})" % b"|".join(FIELDS))


def read_cards(page: bytes, pod: str) -> tuple[Gpu, ...]:
    """Where the exporter says whose each card is, only this pod's."""
    cards: defaultdict[str, dict[str, float]] = defaultdict(dict)
    owners: dict[str, str] = {}
    for series, text, value in _SAMPLE.findall(page)[: 4 * MOST_CARDS * len(FIELDS)]:
        labels, field, found = labels_of(text), FIELDS[series], number(value)
        host = labels.get("hostname") or labels.get("Hostname")
        name = clean(f"GPU {labels.get('gpu', '?')}" + (f" of {host}" if host else ""), 100)
        owners[name] = labels.get("pod") or labels.get("pod_name") or owners.get(name, "")
        if found is not None:
            cards[name][field] = found + (cards[name].get(field, 0) if field == "memory_errors" else 0)
    mapped = bool(pod) and any(owners.values())
    return tuple(Gpu(name, **fields) for name, fields in cards.items() if not mapped or owners[name] == pod)[
        :MOST_CARDS
    ]


class GpuProbe:
    def __init__(self, target: Target, connections: Connections, clock: Clock) -> None:
        # The server's key and headers are not for the exporter.
        plain = Target(url=target.gpu_metrics_url).model_copy(update={"ca_file": target.ca_file})
        self._endpoint, self._clock, self._pod = Endpoint(plain, connections), clock, target.labels.get("pod", "")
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
        self.works, self.problem = bool(cards), "" if cards else f"gpu_metrics_url gives no readings: {why}."
        return Gpus(self._clock.now(), cards) if cards else None
