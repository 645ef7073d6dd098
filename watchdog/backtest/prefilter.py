"""Marks the scrapes at which a rule could have something to say, so that the judge may skip the calm between.

It decides nothing, and errs towards marking. A rule that reads a new sign in the metrics needs a mark here.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from operator import sub

from ..config import Thresholds
from ..detection import ASSUMED_KV_TOKENS, CostModel, Trend, Work
from ..observations import COUNTER
from ..servers import counters, whole_of
from .samples import Column, Page

MARGIN = 0.75
PRICED_EVERY = 60  # seconds
DOUBTED_EVERY = 10  # of those prices, since a doubt takes longer to work out
UNKNOWN_LOAD = 0.2  # a doubt, as a share of the price
LATE_FIRST_TOKEN = 5  # seconds
LEAST_RISE = {"memory": 0.25e9, "kv_usage": 0.025}  # half of what the judge takes for a leak
_PRICED = ("running", "generation_tokens", "prompt_tokens", "cached_tokens", "steps", "gaps", "gap_seconds", "kv_usage")


class Prefilter:
    def __init__(self, limits: Thresholds, costs: Callable[[], Mapping[str, Sequence[float]]]) -> None:
        """`costs` gives the model of each rank, as far as the judge has learned it."""
        self._limits = limits
        self._costs = costs
        self._queued: dict[str, float] = {}  # seconds by rank, of which short breaks take little away
        self._trends: dict[tuple[str, str], Trend] = {}  # by rank and column

    def marks(self, page: Page) -> Iterator[bool]:
        """Yield a mark for each scrape. A mark is worked out on demand, so it uses what the judge has learned."""
        if self._limits.idle_alert_after:
            yield from [True] * len(page.times)
            return
        signs = self._signs(page)
        stride = max(1, round(PRICED_EVERY / self._limits.interval))
        slow = [self._slow(page, rank, stride) for rank in page.ranks]
        for place in range(len(page.times)):
            priced = [next(rank) for rank in slow] if place and place % stride == 0 else []
            yield place in signs or any(priced)

    def _signs(self, page: Page) -> set[int]:
        marked = {0, *(place for place, up in enumerate(page.server.get("up", ())) if up == 0)}
        marked |= _changes(page.server, "start") | _changes(page.server, "rejections")
        marked |= self._errors(page.server, "responses")
        marked.update(self._growth("", page.server, "memory", page.times))
        for name, table in page.ranks.items():
            marked |= self._errors(table, "finished") | _changes(table, "preemptions")
            marked.update(_standing_still(table), self._long_queues(name, table))
            marked.update(_counted_faults(table), _late_first_tokens(table))
            marked.update(self._growth(name, table, "kv_usage", page.times))
        return marked

    def _errors(self, table: dict[str, Column], total: str) -> set[int]:
        share = min(self._limits.error_share, self._limits.high_error_share) * MARGIN
        failed, all_ = table.get("failed", []), table.get(total, [])
        return {i for i in _changes(table, "failed") if not failed[i] - failed[i - 1] < share * (all_[i] - all_[i - 1])}

    def _growth(self, rank: str, table: dict[str, Column], name: str, times: list[float]) -> Iterator[int]:
        trend = self._trends.setdefault((rank, name), Trend(LEAST_RISE[name]))
        for place, (at, value) in enumerate(zip(times, table.get(name, ()), strict=False)):
            if not math.isnan(value):
                trend.add(at, value)
                if place % 2 == 0 and trend.growth:
                    yield place

    def _long_queues(self, rank: str, table: dict[str, Column]) -> Iterator[int]:
        interval, long = self._limits.interval, self._limits.saturated_alert_after / 2
        queued = self._queued.get(rank, 0)
        for place, waiting in enumerate(table.get("waiting", ())):
            if waiting > 0:
                queued = min(long, queued) + interval
                if queued >= long:
                    yield place
            elif queued:
                queued //= 1.2
        self._queued[rank] = queued

    def _slow(self, page: Page, rank: str, stride: int) -> Iterator[bool]:
        """A rough price for each minute's work. The judge must also see the loads that it has yet to learn."""
        limits = self._limits
        zeros = [0.0] * len(page.times)
        columns = [page.times, *(page.ranks[rank].get(name, zeros) for name in _PRICED)]
        rows = zip(*(column[::stride] for column in columns), strict=True)
        kv_tokens = page.fixed.get(rank, {}).get("kv_tokens", ASSUMED_KV_TOKENS)
        suspect = (1 + min(limits.slow_ratio, limits.very_slow_ratio)) / 2
        for number, (old, new) in enumerate(pairwise(rows), 1):
            if (timed := _timed_work(old, new, kv_tokens)) is None:
                yield False
                continue
            work, seconds = timed
            numbers = self._costs().get(rank)
            yield (
                numbers is None
                or not (model := CostModel(numbers)).believed
                or seconds / work.steps > limits.crawl_step / 2
                or seconds > suspect * (usual := model.seconds(work))
                or (number % DOUBTED_EVERY == 0 and model.price(work).doubt > UNKNOWN_LOAD * usual)
            )


def _timed_work(old: Sequence[float], new: Sequence[float], kv_tokens: float) -> tuple[Work, float] | None:
    span, _, tokens, prompts, cached, steps, gaps, gap_seconds, _ = map(sub, new, old)
    running = (old[1] + new[1]) / 2
    if not (tokens > 0 and running >= 0):  # which is also so for NaN, where a scrape lacks them
        return None
    decodes = gaps if gaps > 0 else tokens
    steps = steps if steps > 0 else decodes / max(1, running)
    if gaps > 0:
        span = min(span, steps * gap_seconds / gaps)
    elif not (old[1] and new[1]):
        return None
    kv_reads = steps * kv_tokens * (old[-1] + new[-1]) / 2
    return Work(steps, decodes, steps * math.log(max(1, decodes / steps)), kv_reads, prompts - cached), span


def _standing_still(table: dict[str, Column]) -> Iterator[int]:
    """Work is pending and no counter moves, or a counter falls."""
    zeros = [0.0] * len(table.get("running", ()))
    columns = (table.get(name, zeros) for name in ("running", "waiting", "generation_tokens", "prompt_tokens"))
    had_work, old_tokens, old_prompts = True, math.nan, math.nan
    for place, (running, waiting, tokens, prompts) in enumerate(zip(*columns, strict=False)):
        if tokens > old_tokens:
            pass
        elif math.isnan(running):
            continue
        elif tokens < old_tokens or (had_work and running + waiting and not prompts > old_prompts):
            yield place
        had_work, old_tokens, old_prompts = running + waiting > 0, tokens, prompts


def _late_first_tokens(table: dict[str, Column]) -> Iterator[int]:
    """Requests wait long for a first token, while the engine's own queue is empty."""
    columns = (table.get(name, ()) for name in ("first_token_seconds", "first_tokens", "waiting"))
    for place, (old, new) in enumerate(pairwise(zip(*columns, strict=False)), 1):
        if not new[2] and new[0] - old[0] > LATE_FIRST_TOKEN * (new[1] - old[1]):
            yield place


def _counted_faults(table: dict[str, Column]) -> Iterator[int]:
    """A counter of faults moves, or a good share falls to half of what it was."""
    for counted, counter in counters().items():
        name, whole = COUNTER + counted, COUNTER + whole_of(counted)
        if not counter.is_good:
            yield from _changes(table, name)
        elif counter.is_a_share or whole not in table:
            column = table.get(name, [])
            best = max((share for share in column if share > 0), default=0)
            yield from (place for place, share in enumerate(column) if share < best / 2)
        else:
            parts, wholes = table.get(name, []), table[whole]
            for i in range(1, len(parts)):
                if (parts[i] - parts[i - 1]) * wholes[i - 1] < parts[i - 1] * (wholes[i] - wholes[i - 1]) / 2:
                    yield i


def _changes(table: dict[str, Column], name: str) -> set[int]:
    column = table.get(name, [])
    return {i for i in range(1, len(column)) if column[i] != column[i - 1] and not math.isnan(column[i])}
