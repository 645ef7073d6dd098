"""What one rank's own fault counters show. A server's profile says which there are, and what each means."""

from collections import deque
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from ... import observations as seen
from ...config import Thresholds
from ...servers import Counter, counters, whole_of
from ..events import Delta, Event

WINDOW = 90
FEWEST_FAULTS = 3
FEWEST_REQUESTS = 10  # behind a share that is held against the past
FEWEST_IN_THE_PAST = 50
SPREAD_OVER = 45  # faults that came within a shorter time were a blip
CALM = 45  # without a fault, after which it is over
TIMES_USUAL = 4
LEAST_USUAL_SHARE = 0.15  # drafts that were accepted more rarely were always poor


class Excess(NamedTuple):
    """A counter that shows a fault."""

    counter: Counter
    since: float
    share: float
    usual: float | None
    requests: float


class _Row(NamedTuple):
    at: float
    part: float
    whole: float
    requests: float


class _Share:
    __slots__ = ("_counter", "_past_part", "_past_whole", "_rows", "excess")

    def __init__(self, counter: Counter, part: float, whole: float) -> None:
        """`part` and `whole` are the counts before this, which are the engine's past."""
        self._counter = counter
        self._past_part, self._past_whole = part, whole
        self._rows: deque[_Row] = deque()
        self.excess: Excess | None = None

    def add(self, row: _Row, limits: Thresholds) -> None:
        self._rows.append(row)
        while self._rows[0].at < row.at - WINDOW:
            oldest = self._rows.popleft()
            if self.excess is None:  # a fault never becomes usual
                self._past_part += oldest.part
                self._past_whole += oldest.whole
        part, whole, requests = (sum(row[place] for row in self._rows) for place in (1, 2, 3))
        share = min(1, part / max(1, whole))
        usual = self._past_part / self._past_whole if self._past_whole >= FEWEST_IN_THE_PAST else None
        if self._counter.is_good:
            since = self._fallen_since(share, usual, requests)
        else:
            since = self._risen_since(share, usual, part, requests, limits)
        if since is None:
            self.excess = None
        else:
            compared = usual if self._counter.is_good or self._counter.is_usual else None
            self.excess = Excess(self._counter, self.excess.since if self.excess else since, share, compared, requests)

    def _fallen_since(self, share: float, usual: float | None, requests: float) -> float | None:
        if usual is None or usual < LEAST_USUAL_SHARE:
            return None
        if requests < FEWEST_REQUESTS:  # too few to change the verdict
            return self.excess.since if self.excess else None
        is_whole = self._rows[-1].at - self._rows[0].at >= WINDOW / 2
        return self._rows[0].at if is_whole and share < usual / (2 if self.excess else TIMES_USUAL) else None

    def _risen_since(
        self, share: float, usual: float | None, faults: float, requests: float, limits: Thresholds
    ) -> float | None:
        times = [row.at for row in self._rows if row.part]
        least = limits.error_share
        if self._counter.is_usual:
            if usual is None or requests < FEWEST_REQUESTS:
                return None
            least = max(2 * least, TIMES_USUAL * usual)
        if not times or self._rows[-1].at - times[-1] > CALM:
            return None
        if self.excess:
            return times[0] if share >= least / 2 else None
        is_lasting = len(times) >= FEWEST_FAULTS and times[-1] - times[0] >= SPREAD_OVER
        return times[0] if is_lasting and faults >= FEWEST_FAULTS and share >= least else None


@dataclass(slots=True)
class Counters:
    hears: ClassVar[tuple[type, ...]] = (Delta, seen.Baseline)
    LOOKS_BACK: ClassVar[float] = WINDOW

    _shares: dict[str, _Share] | None = None

    def view(self, now: float) -> tuple[Excess, ...]:
        return tuple(share.excess for share in self._shares.values() if share.excess) if self._shares else ()

    def observe(self, event: Event, limits: Thresholds) -> None:
        if isinstance(event, Delta) and (event.new.counters or self._shares):
            self._read(event, limits)
        elif isinstance(event, seen.Baseline) and event.accepted and self._shares:  # `relearn` forgets the past
            self._shares = {name: _Share(counters()[name], 0, 0) for name in self._shares}

    def _read(self, delta: Delta, limits: Thresholds) -> None:
        old, new = delta.old.counters or {}, delta.new.counters or {}
        self._shares = shares = self._shares or {}
        requests = 0 if delta.own else delta.rise("first_tokens")
        for name, counter in counters().items():
            whole = whole_of(name)
            if name not in shares and (name in new or whole in new):
                past = old.get(name, 0), old.get(whole, 0) if counter.of else delta.old.first_tokens or 0
                shares[name] = _Share(counter, *((0, 0) if counter.is_a_share else past))
            if name not in shares:
                continue
            if counter.is_a_share:
                row = _Row(delta.at, new.get(name, 0) * delta.tokens, delta.tokens, requests)
            else:
                of = new.get(whole, 0) - old.get(whole, 0) if counter.of else requests
                row = _Row(delta.at, new.get(name, 0) - old.get(name, 0), of, requests)
            shares[name].add(row, limits)
