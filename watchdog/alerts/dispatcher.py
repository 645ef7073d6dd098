"""Decides which receiver hears what. It compares each incident with what each was told, so nothing goes twice."""

import asyncio
import contextlib
import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from ..clock import Clock
from ..config.receivers import AnyReceiver
from ..detection import Severity
from ..incidents import Incident, Ledger, Silences, Store, matches
from ..threads import supervised
from .channel import Channel, Delivery
from .notice import Kind, Notice
from .receivers import Poster, Sender, senders

REFRESH = 30
REPEAT_RESOLVED_FOR = 300
LONGEST_FAREWELL = 3600  # for which a receiver that was taken out of the settings is tried
log = logging.getLogger(__name__)


class Dispatcher:
    def __init__(self, ledger: Ledger, silences: Silences, store: Store, clock: Clock, poster: Poster) -> None:
        self.channels: dict[str, Channel] = {}
        self.base_url = ""
        self.remind_every = 3600.0
        self._ledger = ledger
        self._silences = silences
        self._store = store
        self._clock = clock
        self._poster = poster
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._farewells: set[asyncio.Task[None]] = set()
        self._removed: dict[str, Sender] = {}  # receivers that are gone from the settings, and are owed a resolve
        self._stored = store.restore("outbox", lambda record: (record["channel"], Notice.from_record(record["notice"])))
        self._accounts = store.restore("account", str)
        self._stranded: dict[str, str] = {}  # by incident: the receiver that holds its alert under an old key
        self._sequence = max(map(int, self._stored), default=0)
        self._refreshed_at = -math.inf
        self._resolved: list[tuple[str, Notice]] = []

    # Receivers come, change and go.

    def configure(self, receivers: Sequence[AnyReceiver]) -> None:
        wanted = {
            sender.key: sender for receiver in receivers for sender in senders(receiver, self._poster, self._clock.wall)
        }
        for key in self.channels.keys() - wanted.keys():
            self._tasks.pop(key).cancel()
            channel = self.channels.pop(key)
            self._removed[key] = channel.sender
            self._send_farewell(channel.sender, _take_endings(channel))
        for sender in wanted.values():
            self._connect(sender)
        for number, (key, notice) in self._stored.items():
            if key in self.channels:
                self.channels[key].add(number, notice)
            else:
                self._store.delete("outbox", number)
        self._stored = {}

    def _connect(self, sender: Sender) -> None:
        key = sender.key
        channel = self.channels.get(key)
        if channel and channel.sender.settings == sender.settings:
            return
        if channel:
            self._tasks[key].cancel()  # it may be waiting out the old address's backoff
            before: Sender | None = channel.sender
            channel.sender = sender
        else:
            before = self._removed.pop(key, None)
            channel = self.channels[key] = Channel(sender, self._store, self._clock, partial(self._record, key))
        self._follow_account(channel, before)
        # A receiver that refused a page gets it after all, once its settings change or the watchdog restarts.
        for incident in self._ledger.open.values():
            if key in incident.refused_by:
                incident.paged.pop(key, None)
        self._tasks[key] = asyncio.create_task(supervised(f"Receiver {key}", channel.run))

    def _follow_account(self, channel: Channel, before: Sender | None) -> None:
        """Only the routing key that opened an alert can resolve it. When the key changes, open alerts move."""
        key, account = channel.sender.key, channel.sender.account
        known = before.account if before else self._accounts.get(key, account)
        if known != account:
            paged = [incident for incident in self._ledger.open.values() if key in incident.paged]
            if before:
                why = "Not recovered: the alert has moved to a new routing key."
                moved = [self._notice(incident, Kind.SUPERSEDED, incident.paged[key], why) for incident in paged]
                self._send_farewell(before, [*_take_endings(channel), *moved])
            else:  # it changed while the watchdog was off, and no secret is stored
                self._stranded |= {incident.id: key for incident in paged}
                for problem in self.problems():
                    log.error(problem)
            advice = "" if before else " Resolve the alert under the old one by hand."
            for incident in paged:
                del incident.paged[key]
                incident.note(self._clock.wall(), "delivery", f"{key}: its routing key has changed.{advice}")
        if account and self._accounts.get(key) != account:
            self._accounts[key] = account
            self._store.put("account", key, account)

    def _send_farewell(self, sender: Sender, notices: list[Notice]) -> None:
        if not notices:
            return
        channel = Channel(sender, None, self._clock, lambda *_: None)
        for notice in notices:
            channel.add(self._next_key(), notice)

        async def deliver() -> None:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(LONGEST_FAREWELL):
                    await channel.run(until_empty=True)

        task = asyncio.create_task(deliver())
        self._farewells.add(task)
        task.add_done_callback(self._farewells.discard)

    def problems(self) -> list[str]:
        return [
            f"The routing key of {self._stranded[incident.id]} changed while the watchdog was off. Resolve the alert"
            f" for {incident.target} under the old key by hand."
            for incident in self._ledger.open.values()
            if incident.id in self._stranded
        ]

    def close(self) -> None:
        for task in (*self._tasks.values(), *self._farewells):
            task.cancel()

    # Incidents.

    def announce(self, incident: Incident, news: Kind | None = None) -> None:
        """Page whoever has yet to hear of it. `news` is the kind of notice for those who have."""
        if self._is_silenced(incident):
            return
        paged_anew = incident.owes_new_page
        if paged_anew:
            self._make_way_for_a_new_page(incident)
        before = dict(incident.paged)
        for key, channel in self.channels.items():
            if incident.paged.get(key) != incident.alert_severity:
                self._page(channel, incident)
            elif news and news not in channel.sender.skips:
                self._queue(channel, self._notice(incident, news, incident.alert_severity))
        if news or paged_anew or incident.paged != before:
            incident.notified_at = self._clock.wall()
            self._ledger.save(incident)

    def _is_silenced(self, incident: Incident) -> bool:
        """It also keeps the timeline in step."""
        silence = self._silences.covering(incident.labels()) or incident.audience.silence
        changed = bool(silence) != incident.silenced or (silence and silence != incident.last("silence"))
        if changed:
            incident.silenced = bool(silence)
            incident.note(self._clock.wall(), "silence", silence or "No longer silenced.")
            self._ledger.save(incident)
        return bool(silence)

    def _make_way_for_a_new_page(self, incident: Incident) -> None:
        self._tell_the_paged(incident, Kind.SUPERSEDED, "Replaced by a new alert, since its last replica is lost.")
        incident.paged.clear()
        incident.owes_new_page = False
        incident.last_replica_lost = True

    def _page(self, channel: Channel, incident: Incident) -> None:
        sender, severity = channel.sender, incident.alert_severity
        if told := incident.paged.pop(sender.key, None):
            why = "Replaced by a critical alert." if severity == Severity.CRITICAL else "Replaced by a warning."
            self._queue(channel, self._notice(incident, Kind.SUPERSEDED, told, why))
        if severity not in sender.settings.severities:
            return
        if any(matches(sender.settings.match, labels) for labels in (incident.labels(), *incident.audience.labels)):
            incident.paged[sender.key] = severity
            self._queue(channel, self._notice(incident, Kind.FIRING, severity))
            if incident.acknowledged_at is not None and sender.wakes:
                self._queue(channel, self._notice(incident, Kind.ACKNOWLEDGED, severity))

    def acknowledge(self, incident: Incident, note: str, by: str = "") -> None:
        """Whoever was paged hears of it, silenced or not."""
        if incident.acknowledged_at is None or note not in ("", incident.acknowledgement):
            incident.acknowledge(self._clock.wall(), note, by)
            self._ledger.save(incident)
            self._tell_the_paged(incident, Kind.ACKNOWLEDGED)

    def resolve(self, incident: Incident) -> None:
        """Whoever was paged hears that it is over, silenced or not."""
        self._tell_the_paged(incident, Kind.RESOLVED)
        self._stranded.pop(incident.id, None)

    def _tell_the_paged(self, incident: Incident, kind: Kind, why: str = "") -> None:
        for key, severity in incident.paged.items():
            notice = self._notice(incident, kind, severity, why)
            if key in self.channels:
                self._queue(self.channels[key], notice)
            elif key in self._removed and not notice.firing:
                self._send_farewell(self._removed[key], [notice])

    def awaited(self) -> Iterator[str]:
        """The incidents that have notices yet to be sent."""
        return (notice.incident for channel in self.channels.values() for notice in channel.queue.values())

    def tick(self) -> None:
        now = self._clock.wall()
        for incident in self._ledger.open.values():
            overdue = abs(now - incident.notified_at) >= self.remind_every  # the clock may have been set back
            remind = overdue and bool(incident.paged) and incident.acknowledged_at is None
            self.announce(incident, Kind.REMINDER if remind else None)
        if self._clock.now() - self._refreshed_at >= REFRESH:
            self._refreshed_at = self._clock.now()
            self._refresh(now)

    def _refresh(self, now: float) -> None:
        """Alertmanager forgets what is not repeated, and takes silence for recovery."""
        for incident in self._ledger.open.values():
            for key, severity in incident.paged.items():
                if key in self.channels and self.channels[key].sender.forgets:
                    self._queue(self.channels[key], self._notice(incident, Kind.REFRESH, severity))
        self._resolved = [(key, notice) for key, notice in self._resolved if now - notice.at < REPEAT_RESOLVED_FOR]
        for key, notice in self._resolved:
            if key in self.channels and not self.channels[key].failing:
                self.channels[key].add(self._next_key(), replace(notice, repeated=True))

    # Notices.

    def _notice(self, incident: Incident, kind: Kind, severity: str, why: str = "") -> Notice:
        return Notice.about(incident, kind, severity, self._clock.wall(), self.base_url, why)

    def _next_key(self) -> str:
        self._sequence += 1
        return f"{self._sequence:012}"

    def _queue(self, channel: Channel, notice: Notice) -> None:
        channel.add(self._next_key(), notice)
        if channel.sender.forgets and notice.kind is Kind.FIRING:
            self._resolved = [(key, old) for key, old in self._resolved if old.labels != notice.labels]
        elif channel.sender.forgets and not notice.firing:
            self._resolved.append((channel.sender.key, notice))

    def _record(self, key: str, notice: Notice, result: Delivery, words: str) -> None:
        incident = self._ledger.by_id.get(notice.incident)
        if incident is None or notice.kind is Kind.REFRESH or notice.repeated:
            return
        if notice.firing and result is not Delivery.RETRY:
            others = [other for other in incident.refused_by if other != key]
            incident.refused_by = others if result is Delivery.SENT else [*others, key]
        incident.note(self._clock.wall(), "delivery", f"{key}: {notice.kind} {words}")
        self._ledger.save(incident)


def _take_endings(channel: Channel) -> list[Notice]:
    """Empty the queue of an address that is no longer wanted. It must still hear what has ended."""
    endings = [notice for notice in channel.queue.values() if not notice.firing]
    channel.discard()
    return endings
