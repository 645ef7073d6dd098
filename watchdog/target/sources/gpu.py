"""Reads dcgm-exporter: seldom, and more often while a stall is suspected."""

from ...detection import Assessment
from ...probes import GpuProbe
from .base import Job, Link, Source, Status

SPACING = 30
SPACING_IN_TROUBLE = 5


class GpuSource(Source):
    def __init__(self, link: Link, probe: GpuProbe) -> None:
        self._link = link
        self._probe = probe
        self._job = Job(link)

    def run(self, latest: Assessment) -> None:
        self._job.start(self._read, SPACING_IN_TROUBLE if latest.plan.processes else SPACING)

    def status(self, latest: Assessment) -> Status:
        return Status(("gpu",) if self._probe.works else (), (self._probe.problem,))

    def close(self) -> None:
        self._job.cancel()

    async def _read(self) -> None:
        if reading := await self._probe.read():
            self._link.report(reading)
