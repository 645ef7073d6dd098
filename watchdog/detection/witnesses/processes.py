"""What the server's own processes are doing. They are looked at only while a stall is suspected.

An idle process sleeps just as a deadlocked one does, and so does one that waits for a card or a download. So sleep is
proof only with a stack that shows a lock, a socket or a collective.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from ... import observations as seen
from ...config import Thresholds
from ..events import NEVER, Event, NewProcess, Reconnected

STOPPED_FOR = 5
ASLEEP_FOR = 6
LONGEST_GAP = 8  # between two looks, within one stall
STACK_HOLDS_FOR = 7
# Shares of a core that count as work. The helper threads of a hung process use a few percent.
MAIN_WORK = 0.02
ANY_WORK = 0.15
_BYSTANDERS = ("idle", "waiting")
_WAITING_FOR_OTHERS = ("collective", "device")


class Track(NamedTuple):
    """One process, and since when it has been in its present state."""

    now: seen.Process
    state_since: float
    frame_since: float
    still_since: float
    then: seen.Process  # as it was at that time

    @property
    def doing(self) -> str:
        return self.now.stack.doing if self.now.stack else ""

    @property
    def frame(self) -> str | None:
        return self.now.stack.frame if self.now.stack else None


class Suspect(NamedTuple):
    track: Track
    proved: bool
    waiting_for_it: int = 0  # other processes
    stuck_alike: int = 0  # others in the same frame, where all wait and none stands out


class ProcessesView(NamedTuple):
    last: seen.Inside | None
    tracks: tuple[Track, ...]  # the API server's first
    compiled_at: float
    computed_at: float  # when a stack last moved on inside the model

    def idle_for(self, since: float) -> float | None:
        """Return for how long after `since` no process has worked, or None if none has been seen since."""
        if self.last is None or self.last.started < since:
            return None
        return self.last.at - max(since, *(track.still_since for track in self.tracks))

    def suspect(self, rank: str, since: float, moved_at: float, *, refused: bool) -> Suspect | None:
        """The process at fault for a stall that began at `since`, and not those that wait for it."""
        look = self.last
        one_rank = len({track.now.engine for track in self.tracks}) <= 2
        own = [track for track in self.tracks if one_rank or track.now.engine in (rank, "")]
        if look is None or look.started < moved_at or not own:
            return None
        if self.tracks[0].now.state == "gone" and not refused:
            return None  # the rest are orphans, and another server has the port
        if gone := _first_in_state(own, "gone"):
            return Suspect(gone, proved=True)
        if look.started < since:
            return None
        if stopped := _first_in_state(own, "stopped"):
            return Suspect(stopped, proved=look.at - max(since, stopped.state_since) >= STOPPED_FOR)
        return self._by_stacks([track for track in own if track.now.engine], look, since)

    def _by_stacks(self, engines: list[Track], look: seen.Inside, since: float) -> Suspect | None:
        known = [track for track in engines if track.now.stack and track.now.stack.at >= since]
        active = [track for track in known if track.doing not in _BYSTANDERS]
        if not active:
            return None
        # Those in a collective wait for the one that is not, and the many for the few.
        places: Mapping[str | None, int] = Counter(track.frame for track in active)
        odd = min(active, key=lambda track: (track.doing in _WAITING_FOR_OTHERS, places[track.frame]))
        others = sum(track is not odd and track.doing in _WAITING_FOR_OTHERS for track in active)
        proved = len(known) == len(engines) and self._deadlocked(odd, active, look, since)
        if odd.doing in _WAITING_FOR_OTHERS and len(places) == 1:
            return Suspect(odd, proved, stuck_alike=others)
        return Suspect(odd, proved, waiting_for_it=others)

    def _deadlocked(self, odd: Track, active: list[Track], look: seen.Inside, since: float) -> bool:
        def asleep(track: Track) -> bool:
            return look.at - max(since, track.still_since) >= ASLEEP_FOR

        if not asleep(odd) or not odd.now.stack or odd.now.stack.at < odd.still_since:
            return False
        if odd.doing == "collective":  # the one that it waits for may be at work, on this host or another
            engines = [track for track in self.tracks if track.now.engine]
            return not look.partial and all(asleep(t) and t.doing not in ("fetching", "device") for t in engines)
        locked = odd.doing == "blocked" or (
            odd.doing in ("other", "computing") and odd.now.futex and not look.accelerated
        )
        return locked and all(t.doing == "collective" or (asleep(t) and t.doing == odd.doing) for t in active)


def _first_in_state(tracks: list[Track], state: str) -> Track | None:
    """Return the first process in this state. In a tie a worker wins, since its end brings that of its parents."""
    found = [track for track in reversed(tracks) if track.now.state == state]
    return min(found, key=lambda track: track.state_since, default=None)


@dataclass(slots=True)
class Processes:
    hears: ClassVar[tuple[type, ...]] = (seen.Inside, NewProcess, Reconnected, seen.Configured)
    LOOKS_BACK: ClassVar[float] = 0

    _state: ProcessesView | None = None

    def view(self, now: float) -> ProcessesView | None:
        return self._state

    def observe(self, event: Event, limits: Thresholds) -> None:
        match event:
            case seen.Inside():
                self._read(event, self._state or ProcessesView(None, (), NEVER, NEVER))
            case NewProcess() | Reconnected(fault=seen.Fault.REFUSED) | seen.Configured() if self._state:
                self._state = self._state._replace(last=None, tracks=())

    def _read(self, look: seen.Inside, old: ProcessesView) -> None:
        follows = old.last and look.at - old.last.at <= LONGEST_GAP and len(look.processes) == len(old.tracks)
        before = old.tracks if follows else [Track(one, look.at, look.at, look.at, one) for one in look.processes]
        tracks = tuple(_follow(track, new, look.at) for track, new in zip(before, look.processes, strict=True))
        compiles = any(_compiles(track, look.at) for track in tracks)
        computes = any(map(_computes, before, tracks))
        self._state = ProcessesView(
            look, tracks, look.at if compiles else old.compiled_at, look.at if computes else old.computed_at
        )


def _computes(old: Track, new: Track) -> bool:
    return old.doing == new.doing == "computing" and old.frame != new.frame


def _compiles(track: Track, at: float) -> bool:
    process = track.now
    works = at - track.still_since < STOPPED_FOR and process.state != "stopped"
    in_compile = process.stack and process.stack.doing == "compiling" and at - process.stack.at < STACK_HOLDS_FOR
    return bool(works and process.engine and (process.compiler or in_compile))


def _follow(old: Track, new: seen.Process, at: float) -> Track:
    seconds = max(at - old.still_since, ASLEEP_FOR / 2)  # over a shorter time, one clock tick would look like work
    works = (
        new.cpu - old.then.cpu > MAIN_WORK * seconds
        or new.all_cpu - old.then.all_cpu > ANY_WORK * seconds
        or new.cpu - old.now.cpu > MAIN_WORK * LONGEST_GAP
    )
    same_state = new.state == old.now.state or {new.state, old.now.state} == {"running", "sleeping"}
    return Track(
        now=new,
        state_since=old.state_since if same_state else at,
        frame_since=new.stack.at if new.stack and new.stack.frame != old.frame else old.frame_since,
        still_since=at if works else old.still_since,
        then=new if works else old.then,
    )
