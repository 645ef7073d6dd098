"""Decides which receiver hears what. It compares each incident with what each was told, so nothing goes twice."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from ..clock import Clock
from ..config.receivers import AnyReceiver
from ..incidents import Incident, Ledger, Silences, Store, matches
from ..threads import supervised
from .channel import Channel
from .notice import Notice
from .receivers import Poster, Sender, senders

REFRESH = 30
UNSILENCED = "No longer silenced."
REPEAT_RESOLVED_FOR = 300


class Dispatcher:
    def __init__(self, ledger: Ledger, silences: Silences, store: Store, clock: Clock, poster: Poster) -> None:
        self._ledger, self._silences, self._store, self._clock, self._poster = ledger, silences, store, clock, poster
        self.channels: dict[str, Channel] = {}
        self.base_url = ""
        self.remind_every = 3600.0
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._farewells: set[asyncio.Task[None]] = set()
        self._stored = store.restore("outbox", lambda record: (record["channel"], Notice(**record["notice"])))
        self._accounts = store.restore("account", str)
        self._sequence = max(map(int, self._stored), default=0)
        self._refreshed_at = float("-inf")
        self._resolved: list[tuple[str, Notice]] = []

    def configure(self, receivers: Sequence[AnyReceiver]) -> None:
        wanted = {
            sender.key: sender for receiver in receivers for sender in senders(receiver, self._poster, self._clock.wall)
        }
        for key in self.channels.keys() - wanted.keys():
            self._tasks.pop(key).cancel()
            self.channels.pop(key).discard()
        for key, sender in wanted.items():
            channel = self.channels.get(key)
            if channel and channel.sender.settings == sender.settings:
                continue
            if channel:
                self._tasks[key].cancel()  # it may be waiting out the old address's backoff
                old, channel.sender = channel.sender, sender
                if old.account != sender.account:
                    self._withdraw(old, channel)
            else:
                channel = self.channels[key] = Channel(sender, self._store, self._clock, partial(self._record, key))
            self._announce_again(key)
            self._tasks[key] = asyncio.create_task(supervised(f"Receiver {key}", channel.run))
            self._follow_account(sender)
        for number, (key, notice) in self._stored.items():
            if key in self.channels:
                self.channels[key].add(number, notice)
            else:
                self._store.delete("outbox", number)
        self._stored = {}

    def _announce_again(self, key: str) -> None:
        """A receiver that refused a page gets it after all, once its settings change or the watchdog restarts."""
        for incident in self._ledger.open.values():
            if key in incident.refused_by:
                incident.paged.pop(key, None)

    def _withdraw(self, old: Sender, channel: Channel) -> None:
        """Only the key that opened an alert can resolve it."""
        farewell, now = Channel(old, None, self._clock, lambda *_: None), self._clock.wall()
        ended = [notice for notice in channel.queue.values() if not notice.firing]
        paged = [(i, i.paged[old.key]) for i in self._ledger.open.values() if old.key in i.paged]
        for notice in [*ended, *(Notice.about(i, "superseded", told, now, self.base_url) for i, told in paged)]:
            farewell.add(self._next_key(), notice)
        channel.discard()
        self._farewells.add(task := asyncio.create_task(farewell.run(until_empty=True)))
        task.add_done_callback(self._farewells.discard)
        self._page_anew(old.key, "")
        self._accounts.pop(old.key, None)

    def _follow_account(self, sender: Sender) -> None:
        if sender.account and self._accounts.get(sender.key) != sender.account:
            if sender.key in self._accounts:  # changed while the watchdog was off, and no secret is stored
                self._page_anew(sender.key, " Resolve the alert under the old one by hand.")
            self._accounts[sender.key] = sender.account
            self._store.put("account", sender.key, sender.account)

    def _page_anew(self, key: str, advice: str) -> None:
        for incident in self._ledger.open.values():
            if incident.paged.pop(key, None):
                incident.note(self._clock.wall(), "delivery", f"{key}: its routing key has changed.{advice}")

    def close(self) -> None:
        for task in (*self._tasks.values(), *self._farewells):
            task.cancel()

    def announce(self, incident: Incident, news: str | None = None) -> None:
        """Page whoever has yet to hear of it. `news` is the kind of notice for those who have."""
        labels, now = incident.labels(), self._clock.wall()
        if silence := self._silences.covering(labels):
            if incident.last("silence") != silence:
                incident.note(now, "silence", silence)
                self._ledger.save(incident)
            return
        if incident.last("silence") not in ("", UNSILENCED):
            incident.note(now, "silence", UNSILENCED)
            self._ledger.save(incident)
        before = dict(incident.paged)
        for key, channel in self.channels.items():
            settings, told = channel.sender.settings, incident.paged.get(key)
            if told == incident.alert_severity:
                if news and news not in channel.sender.skips:
                    self._queue(channel, incident, news, told)
                continue
            if told:
                self._queue(channel, incident, "superseded", incident.paged.pop(key))
            if incident.alert_severity in settings.severities and matches(settings.match, labels):
                incident.paged[key] = incident.alert_severity
                self._queue(channel, incident, "firing", incident.alert_severity)
                if incident.acknowledged_at is not None and channel.sender.wakes:
                    self._queue(channel, incident, "acknowledged", incident.alert_severity)
        if news or incident.paged != before:
            incident.notified_at = now
            self._ledger.save(incident)

    def acknowledge(self, incident: Incident, note: str) -> None:
        """Whoever was paged hears of it, silenced or not."""
        news = incident.acknowledged_at is None or note not in ("", incident.acknowledgement)
        if news:
            incident.acknowledge(self._clock.wall(), note)
            self._ledger.save(incident)
            self._tell_the_paged(incident, "acknowledged")

    def awaited(self) -> Iterator[str]:
        """The incidents that have notices yet to be sent."""
        return (notice.incident for channel in self.channels.values() for notice in channel.queue.values())

    def resolve(self, incident: Incident) -> None:
        """Whoever was paged hears that it is over, silenced or not."""
        self._tell_the_paged(incident, "resolved")

    def _tell_the_paged(self, incident: Incident, kind: str) -> None:
        for key, severity in incident.paged.items():
            if key in self.channels:
                self._queue(self.channels[key], incident, kind, severity)

    def tick(self) -> None:
        now = self._clock.wall()
        for incident in self._ledger.open.values():
            due = incident.paged and now - incident.notified_at >= self.remind_every
            self.announce(incident, "reminder" if due and incident.acknowledged_at is None else None)
        if self._clock.now() - self._refreshed_at >= REFRESH:
            self._refreshed_at = self._clock.now()
            self._refresh(now)

    def _refresh(self, now: float) -> None:
        """Alertmanager forgets what is not repeated, and takes silence for recovery."""
        for incident in self._ledger.open.values():
            for key, severity in incident.paged.items():
                if key in self.channels and self.channels[key].sender.forgets:
                    self._queue(self.channels[key], incident, "refresh", severity)
        self._resolved = [(key, notice) for key, notice in self._resolved if now - notice.at < REPEAT_RESOLVED_FOR]
        for key, notice in self._resolved:
            if key in self.channels and not self.channels[key].failing:
                self.channels[key].add(self._next_key(), replace(notice, repeated=True))

    def _next_key(self) -> str:
        self._sequence += 1
        return f"{self._sequence:012}"

    def _queue(self, channel: Channel, incident: Incident, kind: str, severity: str) -> None:
        notice, key = Notice.about(incident, kind, severity, self._clock.wall(), self.base_url), channel.sender.key
        channel.add(self._next_key(), notice)
        if channel.sender.forgets and kind == "firing":
            self._resolved = [(k, old) for k, old in self._resolved if old.labels != notice.labels]
        elif channel.sender.forgets and not notice.firing:
            self._resolved.append((key, notice))

    def _record(self, key: str, notice: Notice, words: str) -> None:
        incident = self._ledger.by_id.get(notice.incident)
        if incident and notice.kind != "refresh" and not notice.repeated:
            if notice.firing and not words.endswith("retrying"):
                others = [other for other in incident.refused_by if other != key]
                incident.refused_by = others if words == "sent" else [*others, key]
            incident.note(self._clock.wall(), "delivery", f"{key}: {notice.kind} {words}")
            self._ledger.save(incident)
