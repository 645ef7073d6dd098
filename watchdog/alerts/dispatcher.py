"""Decides which receiver hears what. It compares each incident with what each was told, so nothing goes twice."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ..clock import Clock
from ..config.receivers import AnyReceiver
from ..incidents import Incident, Ledger, Silences, Store, matches
from .channel import Channel
from .notice import Notice
from .receivers import Poster, senders

REFRESH = 30
REPEAT_RESOLVED_FOR = 300


class Dispatcher:
    def __init__(self, ledger: Ledger, silences: Silences, store: Store, clock: Clock, poster: Poster) -> None:
        self._ledger, self._silences, self._store, self._clock, self._poster = ledger, silences, store, clock, poster
        self.channels: dict[str, Channel] = {}
        self.base_url = ""
        self.remind_every = 3600.0
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._stored = store.restore("outbox", lambda record: (record["channel"], Notice(**record["notice"])))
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
                channel.sender = sender
            else:
                channel = self.channels[key] = Channel(sender, self._store, self._clock, partial(self._record, key))
            self._announce_again(key)
            self._tasks[key] = asyncio.create_task(channel.run())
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

    def close(self) -> None:
        for task in self._tasks.values():
            task.cancel()

    def announce(self, incident: Incident, news: str | None = None) -> None:
        """Page whoever has yet to hear of it. `news` is the kind of notice for those who have."""
        labels, now = incident.labels(), self._clock.wall()
        if silence := self._silences.covering(labels):
            if incident.last("silence") != silence:
                incident.note(now, "silence", silence)
                self._ledger.save(incident)
            return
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
        if news or incident.paged != before:
            incident.notified_at = now
            self._ledger.save(incident)

    def resolve(self, incident: Incident) -> None:
        """Whoever was paged hears that it is over, silenced or not."""
        for key, severity in incident.paged.items():
            if key in self.channels:
                self._queue(self.channels[key], incident, "resolved", severity)

    def tick(self) -> None:
        now = self._clock.wall()
        for incident in self._ledger.open.values():
            due = incident.paged and now - incident.notified_at >= self.remind_every
            self.announce(incident, "reminder" if due else None)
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
