"""Keeps one channel for each receiver's address, and reconciles every channel at each step."""

import asyncio
import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from ..config.receivers import AnyReceiver
from ..fleet import Candidate
from ..incidents import Incident
from ..records import Records
from ..threads import supervised
from .channel import Channel, Context
from .receivers import Poster, Sender, senders
from .reconcile import KIND, Entry, Outbox
from .wanted import Silenced, wanted

_MOVED = "Not recovered: the alert has moved to a new routing key."
log = logging.getLogger(__name__)


class _Known(NamedTuple):
    """A receiver from before a reload or a restart. After a restart it has no channel, since no secret is stored."""

    outbox: Outbox
    channel: Channel | None = None


class Dispatcher:
    def __init__(self, store: Records, context: Context, poster: Poster) -> None:
        self.channels: dict[str, Channel] = {}  # by the name of the receiver
        self.context = context
        self._store = store
        self._poster = poster
        self._tasks: dict[Channel, asyncio.Task[None]] = {}
        self._removed: list[_Known] = []  # no longer in the settings, and holding alerts
        for owner, entry in store.restore(KIND, _restored).values():
            if not any(known.outbox.owner == owner for known in self._removed):
                self._removed.append(_Known(Outbox(store, owner, Sender.habits)))
            outbox = next(known.outbox for known in self._removed if known.outbox.owner == owner)
            outbox.entries[entry.alert.key] = entry

    # Receivers come, change and go.

    def configure(self, receivers: Sequence[AnyReceiver]) -> None:
        """Give each receiver what the same address has accepted, wherever the receiver stands in the list."""
        wall = self.context.clock.wall
        owners = _owners([sender for receiver in receivers for sender in senders(receiver, self._poster, wall)])
        known = [*(_Known(channel.outbox, channel) for channel in self.channels.values()), *self._removed]
        before: dict[Sender, _Known] = {}
        for is_same in _SAMENESS:
            for sender, owner in owners.items():
                same = next((each for each in known if is_same(each.outbox.owner, owner)), None)
                if same and sender not in before:
                    known.remove(same)
                    before[sender] = same
        self._removed = known
        self.channels = {
            sender.key: self._connect(sender, owner, before.get(sender)) for sender, owner in owners.items()
        }
        book = self.context.book
        for incident, problem in self._stranded():
            if not any(event.text == problem for event in incident.timeline):
                log.error(problem)
                book.note(incident, wall(), "delivery", problem)

    def _connect(self, sender: Sender, owner: Mapping[str, str], before: _Known | None) -> Channel:
        outbox = before.outbox if before else Outbox(self._store, owner, sender.habits)
        outbox.habits = sender.habits
        if outbox.owner != owner:
            entries = [outbox.remove(key) for key in list(outbox.entries)]
            outbox.owner = owner
            for entry in entries:
                outbox.put(entry)
        channel = before.channel if before and before.channel else Channel(sender, outbox, self.context)
        if channel not in self._tasks:
            self._tasks[channel] = asyncio.create_task(supervised(f"Receiver {sender.key}", channel.run))
        channel.sender = sender
        return channel

    async def hurry(self, seconds: float) -> None:
        """Try every receiver often, until none has anything left to accept or the time is up."""
        self.context.leaving.set()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while any(channel.queue for channel in self._tasks):
                    await asyncio.sleep(0.1)

    def close(self) -> None:
        for task in self._tasks.values():
            task.cancel()

    # Each step.

    def reconcile(self, candidates: Sequence[Candidate], silenced: Silenced, now: float) -> None:
        incidents, base_url = self.context.book.by_id, self.context.base_url
        for channel in self.channels.values():
            alerts = wanted(candidates, silenced, channel.sender.settings, channel.outbox.held, now)
            for notice in channel.outbox.reconcile(alerts, incidents, now, base_url):
                channel.results["dropped"] += 1
                channel.note(notice, "not sent, since it ended first" if notice.firing else "was given up")
            if channel.outbox.entries:
                channel.wake()
        for known in self._removed:
            self._wind_down(known, {candidate.incident.id for candidate in candidates}, now)
        self._removed = [known for known in self._removed if known.outbox.entries]

    def _wind_down(self, known: _Known, open_ids: set[str], now: float) -> None:
        """A receiver that was taken out of the settings hears nothing new, but still hears what ends."""
        outbox, channel = known
        has_moved = channel is not None and self._has_a_new_key(outbox)
        kept = {key: alert._replace(quiet=True) for key, alert in outbox.held.items() if key in open_ids}
        outbox.reconcile({} if has_moved else kept, self.context.book.by_id, now, self.context.base_url, _MOVED)
        if channel is None:
            for key in [key for key, entry in outbox.entries.items() if entry.farewell]:
                outbox.remove(key)
        elif outbox.entries:
            channel.wake()
        else:
            self._tasks.pop(channel).cancel()

    def _has_a_new_key(self, outbox: Outbox) -> bool:
        """Only the routing key that opened an alert can resolve it."""
        successor = self.channels.get(outbox.owner["name"])
        return successor is not None and successor.sender.habits.wakes

    # What it knows.

    def awaited(self) -> Iterator[str]:
        """Yield the ids of the incidents whose alerts have not all ended and been accepted."""
        outboxes = [*(channel.outbox for channel in self.channels.values()), *(each.outbox for each in self._removed)]
        return (entry.alert.incident for outbox in outboxes for entry in outbox.entries.values())

    def undelivered(self) -> list[str]:
        """Name the receivers that a page cannot be delivered to. One peer of an Alertmanager is enough to take it."""
        held_up = defaultdict(list)
        for key, channel in self.channels.items():
            is_a_peer = channel.sender.settings.type == "alertmanager"
            held_up[channel.sender.settings.name if is_a_peer else key].append(channel.holds_up_a_page)
        return [name for name, peers in held_up.items() if all(peers)]

    def problems(self, *, with_replies: bool) -> list[str]:
        found = [
            f"Receiver {key} is failing: {channel.last_error}" if with_replies else f"Receiver {key} is failing."
            for key, channel in self.channels.items()
            if channel.failing
        ]
        return found + [problem for _, problem in self._stranded()]

    def _stranded(self) -> list[tuple[Incident, str]]:
        """Return each incident whose alert can no longer be resolved, with what to do about that."""
        incidents = self.context.book.by_id
        return [
            (
                incidents[key],
                f"The routing key of {outbox.owner['name']} changed while the watchdog was off. Resolve the alert for"
                f" {incidents[key].target} under the old key by hand.",
            )
            for outbox, channel in self._removed
            if channel is None and self._has_a_new_key(outbox)
            for key in outbox.held.keys() & incidents.keys()
        ]


def _restored(record: dict[str, Any]) -> tuple[dict[str, str], Entry]:
    return {name: str(record["owner"][name]) for name in ("id", "name", "address")}, Entry.from_record(record)


def _owners(all_senders: Sequence[Sender]) -> dict[Sender, dict[str, str]]:
    """Return what identifies each sender in the store."""
    seen: Counter[str] = Counter()
    owners = {}
    for sender in all_senders:
        alike = f"{sender.address}-{sender.selection}"
        seen[alike] += 1
        owners[sender] = {"id": f"{alike}-{seen[alike]}", "name": sender.key, "address": sender.address}
    return owners


# From the surest to the least sure. Stores before format 4 know most receivers only by name.
_SAMENESS: tuple[Callable[[Mapping[str, str], Mapping[str, str]], bool], ...] = (
    lambda old, new: old["id"] == new["id"],
    lambda old, new: (old["address"], old["name"]) == (new["address"], new["name"]),
    lambda old, new: old["address"] == new["address"],
    lambda old, new: not old["address"] and old["name"] == new["name"],
)
