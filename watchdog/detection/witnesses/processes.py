"""What the server's own processes are doing. They are looked at only while a stall is suspected.

An idle process sleeps just as a deadlocked one does, and so does one that waits for a card or a download. So sleep is
proof only with a stack that shows a lock, a socket or a collective.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from ... import observations as seen
from ...config import Thresholds
from ..meter import NewProcess, Reconnected

STOPPED_FOR, ASLEEP_FOR = 5, 6
LONGEST_GAP = 8  # between two looks, within one stall
STACK_HOLDS_FOR = 7
MAIN_WORK, ANY_WORK = 0.02, 0.15  # shares of a core. The helper threads of a hung process use a few percent
_BYSTANDERS = ("idle", "waiting")


class Track(NamedTuple):
    """One process, and since when it has been as it is."""

    now: seen.Process
    state_since: float
    frame_since: float
    still_since: float
    then: seen.Process  # as it was at that time

    @property
    def doing(self) -> str:
        return self.now.stack.doing if self.now.stack else ""


class Suspect(NamedTuple):
    track: Track
    proved: bool
    others_wait: int


@dataclass(slots=True)
class Processes:
    last: seen.Inside | None = None
    tracks: list[Track] = field(default_factory=list)
    compiled_at: dict[str, float] = field(default_factory=dict)  # by rank

    def observe(self, event: seen.Inside | NewProcess | Reconnected | seen.Configured, limits: Thresholds) -> None:
        match event:
            case seen.Inside():
                self._read(event)
            case NewProcess() | Reconnected(fault=seen.Fault.REFUSED) | seen.Configured():
                self.last, self.tracks = None, []

    def _read(self, look: seen.Inside) -> None:
        follows = self.last and look.at - self.last.at <= LONGEST_GAP and len(look.processes) == len(self.tracks)
        before = self.tracks if follows else [Track(one, look.at, look.at, look.at, one) for one in look.processes]
        self.last, self.tracks = (
            look,
            [_follow(old, new, look.at) for old, new in zip(before, look.processes, strict=True)],
        )
        for track in self.tracks:
            stack, works = track.now.stack, look.at - track.still_since < STOPPED_FOR and track.now.state != "stopped"
            in_compile = stack and stack.doing == "compiling" and look.at - stack.at < STACK_HOLDS_FOR
            if works and track.now.engine and (track.now.compiler or in_compile):
                self.compiled_at[track.now.engine] = look.at

    def idle_for(self, since: float) -> float | None:
        """For how long, since then, no process has worked. None if they are not seen."""
        if self.last is None or self.last.started < since:
            return None
        return self.last.at - max(since, *(track.still_since for track in self.tracks))

    def suspect(self, rank: str, since: float, moved_at: float, *, refused: bool) -> Suspect | None:
        """The process at fault for a stall that began at `since`, and not those that wait for it."""
        look = self.last
        ranks = {track.now.engine for track in self.tracks}
        own = [track for track in self.tracks if track.now.engine in (rank, "") or len(ranks) <= 2]
        if look is None or look.started < moved_at or not own or (self.tracks[0].now.state == "gone" and not refused):
            return None  # the rest are orphans, and another server has the port
        # An exit holds until something moves. Of those seen at once, a worker's brings down the others.
        if gone := [track for track in reversed(own) if track.now.state == "gone"]:
            return Suspect(min(gone, key=lambda track: track.state_since), True, 0)
        if look.started < since:
            return None
        if stopped := [track for track in reversed(own) if track.now.state == "stopped"]:
            first = min(stopped, key=lambda track: track.state_since)
            return Suspect(first, look.at - max(since, first.state_since) >= STOPPED_FOR, 0)
        known = [track for track in own if track.now.engine and track.now.stack and track.now.stack.at >= since]
        active = [track for track in known if track.doing not in _BYSTANDERS]
        if not active:
            return None
        # Those in a collective wait for the one that is not, and the many for the few.
        places = Counter(track.now.stack and track.now.stack.frame for track in active)
        odd = min(
            active, key=lambda t: (t.doing in ("collective", "device"), places[t.now.stack and t.now.stack.frame])
        )
        waiting = [track for track in active if track is not odd and track.doing in ("collective", "device")]
        waits_too = odd.doing in ("collective", "device") and len(places) == 1
        whole = len(known) == sum(bool(track.now.engine) for track in own)
        proved = whole and self._deadlocked(odd, active, look, since)
        return Suspect(odd, proved, -len(waiting) if waits_too else len(waiting))

    def _deadlocked(self, odd: Track, active: list[Track], look: seen.Inside, since: float) -> bool:
        def asleep(track: Track) -> bool:
            return look.at - max(since, track.still_since) >= ASLEEP_FOR

        if not asleep(odd) or not odd.now.stack or odd.now.stack.at < odd.still_since:
            return False
        if odd.doing == "collective":  # the one that it waits for may be at work, on this host or another
            engines = [track for track in self.tracks if track.now.engine]
            return not look.partial and all(asleep(t) and t.doing not in ("fetching", "device") for t in engines)
        locked = odd.doing == "blocked" or (odd.doing == "other" and odd.now.futex and not look.accelerated)
        return locked and all(t.doing == "collective" or (asleep(t) and t.doing == odd.doing) for t in active)


def _follow(old: Track, new: seen.Process, at: float) -> Track:
    seconds = max(at - old.still_since, ASLEEP_FOR / 2)  # a clock tick is much of a shorter time
    works = new.cpu - old.then.cpu > MAIN_WORK * seconds or new.all_cpu - old.then.all_cpu > ANY_WORK * seconds
    works = works or new.cpu - old.now.cpu > MAIN_WORK * LONGEST_GAP
    frames = [process.stack and process.stack.frame for process in (old.now, new)]
    return Track(
        new,
        old.state_since
        if (new.state == "stopped", new.state == "gone") == (old.now.state == "stopped", old.now.state == "gone")
        else at,
        old.frame_since if frames[0] == frames[1] or not new.stack else new.stack.at,
        *((at, new) if works else (old.still_since, old.then)),
    )
