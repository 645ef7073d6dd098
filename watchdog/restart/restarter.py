"""Runs the restart command or evicts the pod, within the guards."""

import logging
import shlex
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping

from ..clock import Clock
from ..config.target import Restart
from ..incidents import Incident, IncidentBook, Silences
from ..records import Disk, Records
from ..redact import clean
from ..text import count, duration
from .command import Result, run_command

SMALLEST_FLEET = 3
TRY_AGAIN_AFTER = 30
SHARED_FOR = 86400
log = logging.getLogger(__name__)


class Restarter:
    def __init__(self, book: IncidentBook, silences: Silences, store: Records, disk: Disk, clock: Clock) -> None:
        self._book = book
        self._silences = silences
        self._store = store
        self._disk = disk
        self._clock = clock
        # By target, and by the workloads and groups that share a budget.
        self._runs: dict[str, list[float]] = store.restore("restarts", lambda times: [float(at) for at in times])
        self._spent: dict[str, tuple[float, list[str]]] = {}  # by incident, until its restart has run
        self._refused: dict[str, tuple[float, str]] = {}  # by target: when, and why
        self._last_target: dict[str, str] = {}  # by scope
        self.results: Counter[str] = Counter()

    def permit(
        self, incident: Incident, settings: Restart, failing: int, fleet: int, shared: Mapping[str, Callable[[], bool]]
    ) -> bool:
        """Pass the guards and spend from the budgets, or record what stands in the way.

        `shared` has each workload and group of the target, and tells whether its last restarted replica is back.
        """
        now, scopes = self._clock.wall(), [incident.target, *shared]
        if now - self._refused.get(incident.target, (0, ""))[0] < TRY_AGAIN_AFTER:
            return False
        if self._silences.covering(incident.whereabouts | incident.labels()):
            return self.hold(incident, "Not restarting while it is silenced.")
        if fleet >= SMALLEST_FLEET and failing > fleet / 2:
            why = "Not restarting: most of the fleet is failing, so the cause is likely shared."
            return self.hold(incident, why, page=True)
        for scope in scopes:
            runs, whose = self._runs.get(scope, []), f" of the {scope}" * (scope in shared)
            if sum(now - at < settings.window for at in runs) >= settings.budget:
                spent = f"{count(settings.budget, 'restart')} in {duration(settings.window)}{whose}"
                why = f"Not restarting: the budget of {spent} is spent. Somebody must look at it."
                return self.hold(incident, why, page=True)
            if runs and now - runs[-1] < settings.cooldown and not (scope in shared and shared[scope]()):
                until = f", or until the last replica{whose} is back" * (scope in shared)
                return self.hold(incident, f"Waiting out the cooldown of {duration(settings.cooldown)}{until}.")
        self._book.mark_restart(incident, ran=True)
        if not settings.dry_run:
            self._spent[incident.id] = (now, scopes)
            longest = max(settings.window, settings.cooldown)
            for scope in scopes:
                self._last_target[scope] = incident.target
                self._keep(scope, [*(at for at in self._runs.get(scope, []) if now - at < longest), now])
        return True

    def last_run(self, scope: str) -> tuple[float, str]:
        return max(self._runs.get(scope, ()), default=0), self._last_target.get(scope, "")

    def hold(self, incident: Incident, why: str, *, page: bool = False) -> bool:
        if self._book.current(incident).last("restart") != why:
            self._record(incident, why, page=page)
        return False

    def share(self, theirs: Mapping[str, list[float]], before: Mapping[str, list[float]]) -> dict[str, list[float]]:
        """Take in another replica's restarts, and return the recent ones of workloads and groups.

        One that it told of `before`, and no longer does, was refused and never ran.
        """
        for scope in theirs.keys() | before.keys():
            known = self._runs.get(scope, [])
            runs = sorted(set(known).difference(before.get(scope, ())).union(theirs.get(scope, ())))
            if runs != known:
                self._keep(scope, runs)
        since = self._clock.wall() - SHARED_FOR
        shared = {scope: runs for scope, runs in self._runs.items() if scope.startswith(("workload ", "group "))}
        return {scope: runs for scope, runs in shared.items() if max(runs, default=0) > since}

    async def run(
        self,
        incident: Incident,
        settings: Restart,
        evict: Callable[[], Awaitable[Result]] | None,
        confirm_lease: Callable[[], Awaitable[bool]] | None,
    ) -> None:
        words, tried = settings.command or [], self._refused.get(incident.target, (0, ""))[1]
        shown = clean(shlex.join(words), 150)
        if settings.dry_run:
            self.results["dry_run"] += 1
            self._record(incident, "Dry run: would have " + ("evicted the pod." if evict else f"run {shown}"))
            return
        await self._disk.settled()  # so that a crash of ours cannot make it run twice
        if confirm_lease and not await confirm_lease():
            self._refund(incident, "")
            return
        self._book.mark_restart(incident, ran=self._book.current(incident).restart_ran, unproved=True)
        if not tried:
            self._record(incident, "Evicting the pod." if evict else f"Running {shown}")
        result = await (evict() if evict else run_command(words, incident, settings.timeout))
        self.results["ok" if result.ok else "failed"] += 1
        output = f": {clean(result.output[-200:])}" if not result.ok and result.output.strip() else "."
        text = f"The {'eviction' if evict else 'restart command'} {result.outcome}{output}"
        if text != tried:
            self._record(incident, text, page=not result.ok)
        if result.again:
            self._refund(incident, text)
        else:
            self._spent.pop(incident.id, None)
            self._refused.pop(incident.target, None)

    def _refund(self, incident: Incident, why: str) -> None:
        """Nothing was restarted, so it costs nothing and is tried again."""
        at, scopes = self._spent.pop(incident.id)
        for scope in scopes:
            self._keep(scope, [run for run in self._runs[scope] if run != at])
        self._book.mark_restart(incident, ran=False, unproved=False)
        self._refused[incident.target] = (self._clock.wall(), why)

    def _keep(self, scope: str, runs: list[float]) -> None:
        self._runs[scope] = runs
        self._store.put("restarts", scope, runs)

    def engine_serves(self, incident: Incident) -> None:
        if incident.restart_unproved:
            self._record(incident, "The engine came back after the restart.")
        self._book.mark_restart(incident, ran=False, unproved=False)
        self._refused.pop(incident.target, None)

    def engine_is_new(self, incident: Incident) -> None:
        """A hang of a new process may be restarted again."""
        self._book.mark_restart(incident, ran=False)

    def prune(self, before: float) -> None:
        self._refused = {target: last for target, last in self._refused.items() if last[0] >= before}
        for target in [target for target, runs in self._runs.items() if max(runs, default=0) < before]:
            del self._runs[target]
            self._last_target.pop(target, None)
            self._store.delete("restarts", target)

    def _record(self, incident: Incident, text: str, *, page: bool = False) -> None:
        log.warning("%s: %s", incident.target, text, extra={"target": incident.target, "incident": incident.id})
        self._book.note(incident, self._clock.wall(), "restart", text)
        if page:
            self._book.announce(incident)
