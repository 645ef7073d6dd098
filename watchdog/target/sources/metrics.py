"""Reads the metrics, which also shows whether the server answers at all."""

import asyncio
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from ...detection import Assessment
from ...observations import Fault, NoAnswer, Rest, Scrape, Server
from ...probes import QUICK, Prober
from .base import Link, Source, Status

PATIENT = 60  # the longest wait for one slow reply
CERTAIN_SILENCE = 30  # a watchdog that runs late causes timeouts itself, but none so long
BALANCER_WARNING = (
    "The counters jump back and forth, so the URL looks like a load balancer over several engines. "
    "Only test requests are used; watch each engine by its own address."
)
Answer = Scrape | NoAnswer | Rest


class MetricsSource(Source):
    def __init__(self, link: Link, prober: Prober, while_silent: Callable[[], None]) -> None:
        self._link = link
        self._prober = prober
        self._while_silent = while_silent
        self._server: Server | None = None
        self._read_at = -math.inf
        self._silent = False
        self.heard_at = -math.inf  # when any other route last answered
        self.resting = False  # the read itself was answered with a pause or sleep

    def status(self, latest: Assessment) -> Status:
        warnings = (
            BALANCER_WARNING if latest.balanced else "",
            self._prober.scraper.warning,
            self._prober.identity.misnamed,
        )
        lacking = latest.answers and latest.served and "metrics" not in latest.witnesses
        lacking &= not self._prober.scraper.warning  # which then says why
        return Status(warnings=warnings, hint=self._prober.identity.profile.without_metrics if lacking else "")

    def close(self) -> None:
        self._prober.scraper.close()

    async def look(self) -> None:
        """Read the metrics once. While a reply is slow, quick tries on new connections run beside it."""
        loop = asyncio.get_running_loop()
        started = self._link.clock.now()
        limit = loop.time() + PATIENT
        patience = asyncio.timeout(None)

        def overdue() -> None:
            patience.reschedule(limit)
            beside.append(loop.create_task(self._link.guarded(lambda: self._try_beside(started, patience))))

        beside: list[asyncio.Handle | asyncio.Task[bool]] = [loop.call_later(1 if self._silent else QUICK, overdue)]
        try:
            async with patience:
                answer = await self._prober.scraper.scrape()
        except TimeoutError:
            if self._silent:  # else a quick try was answered
                self._report_silence(started)
            return
        finally:
            for pending in beside:
                pending.cancel()
        # Lets the rest of a fleet's batch parse its pages before any is judged. Like work in a row takes less CPU.
        await asyncio.sleep(0)
        self._take(answer)

    async def look_for_death(self) -> None:
        """A server that a canary has killed may be back before the next read."""
        answer = await self._try()
        if isinstance(answer, NoAnswer) and self._link.assess().answers:
            self._take(answer)

    async def _try_beside(self, started: float, patience: asyncio.Timeout) -> None:
        attempt = None
        try:
            while not (attempt and attempt.done() and (answer := attempt.result())):
                self._report_silence(started)
                self._while_silent()
                if attempt is None or attempt.done():
                    attempt = asyncio.create_task(self._try())
                await asyncio.wait([attempt], timeout=1)
            self._take(answer)
            patience.reschedule(0)
        finally:
            if attempt:
                attempt.cancel()

    async def _try(self) -> Answer | None:
        with suppress(TimeoutError):
            async with asyncio.timeout(QUICK):
                return await self._prober.scraper.scrape()
        return None

    def _take(self, answer: Answer) -> None:
        if not isinstance(answer, NoAnswer):
            self._read_at = answer.at
        elif answer.fault is Fault.CONNECT_TIMEOUT and self._may_be_our_fault(self._read_at):
            return
        self.report_server(answer.at)
        if self.resting and isinstance(answer, Scrape):
            self._link.report(Rest(answer.at, ""))
        self.resting = isinstance(answer, Rest)
        self._silent = False
        self._link.report(answer)

    def report_server(self, at: float) -> None:
        """Tells the judge what kind of server it is, if that has changed."""
        server = self._prober.describe()
        if server is not self._server:
            self._server = server
            self._link.report(replace(server, at=at))

    def _may_be_our_fault(self, since: float) -> bool:
        clock = self._link.clock
        return clock.late and clock.now() - since < CERTAIN_SILENCE and self._link.assess().answers

    def _report_silence(self, started: float) -> None:
        since = max(started, self.heard_at + 2)
        goes_on = self._silent and not self._link.assess().answers
        overdue = self._link.clock.now() - since >= QUICK - 0.1
        if goes_on or (overdue and not self._may_be_our_fault(since)):
            self._silent = True
            self._link.report(self._prober.scraper.silence(since))
