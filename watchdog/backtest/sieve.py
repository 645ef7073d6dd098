"""Marks the scrapes at which a rule could have something to say, so that the judge may skip the calm between.

It decides nothing, and errs towards marking. A rule that reads a new sign in the metrics needs a mark here.
"""

import math
from dataclasses import dataclass, field

from ..config import Thresholds
from .samples import Column, Page

LEARNING = 60  # readings with tokens, from which the judge learns the usual speed
MARGIN = 0.75
SHORTEST_FIRST_TOKEN = 0.25
_READ = (
    "running",
    "waiting",
    "generation_tokens",
    "prompt_tokens",
    "gap_seconds",
    "first_tokens",
    "first_token_seconds",
)


@dataclass
class _Rank:
    last: tuple[float, ...] = (0,) * len(_READ)
    learned: float = 0
    quickest: float = math.inf  # time for a token, while it learned
    quickest_first: float = math.inf
    queued: float = 0  # seconds, of which short breaks take little away
    slow: int = 0


@dataclass
class Sieve:
    limits: Thresholds
    ranks: dict[str, _Rank] = field(default_factory=dict)

    def marks(self, page: Page) -> set[int]:
        if self.limits.idle_alert_after:
            return set(range(len(page.times)))
        marked = {0, *(place for place, up in enumerate(page.server.get("up", ())) if up == 0)}
        marked |= _changes(page.server, "start") | _changes(page.server, "rejections")
        marked |= self._errors(page.server, "responses")
        for name, table in page.ranks.items():
            marked |= self._errors(table, "finished") | _changes(table, "preemptions")
            self._read(self.ranks.setdefault(name, _Rank()), table, len(page.times), marked)
        return marked

    def _errors(self, table: dict[str, Column], total: str) -> set[int]:
        share = min(self.limits.error_share, self.limits.high_error_share) * MARGIN
        failed, all_ = table.get("failed", []), table.get(total, [])
        return {i for i in _changes(table, "failed") if not failed[i] - failed[i - 1] < share * (all_[i] - all_[i - 1])}

    def _read(self, rank: _Rank, table: dict[str, Column], size: int, marked: set[int]) -> None:
        limits, old, zeros = self.limits, rank.last, [0.0] * size
        interval, ratio = limits.interval, MARGIN * min(limits.slow_ratio, limits.very_slow_ratio)
        longest_queue, enough = limits.saturated_alert_after / 2, max(LEARNING, 180 / interval)
        for place, new in enumerate(zip(*(table.get(name, zeros) for name in _READ), strict=True)):
            running, waiting, tokens, prompts, seconds, firsts, first_seconds = new
            if running != running:  # NaN: this scrape lacks it
                continue
            tokens, prompts, seconds = tokens - old[2], prompts - old[3], seconds - old[4]
            if tokens > 0:
                each = (seconds or interval * min(running, old[0])) / tokens
                first = (first_seconds - old[6]) / (firsts - old[5]) if firsts > old[5] and not waiting else 0
                if rank.learned < enough:
                    rank.learned += 1
                    rank.quickest = min(rank.quickest, each or math.inf)
                    rank.quickest_first = min(
                        rank.quickest_first, max(first, SHORTEST_FIRST_TOKEN) if first else math.inf
                    )
                    marked.add(place)
                slow = each > min(ratio * rank.quickest, limits.crawl_step / 2) or first > ratio * rank.quickest_first
                rank.slow = min(4, rank.slow + 2) if slow else max(0, rank.slow - 1)
                if rank.slow > 2:
                    marked.add(place)
            elif tokens < 0 or prompts < 0:
                rank.learned, rank.quickest, rank.quickest_first = 0, math.inf, math.inf
                marked.add(place)
            elif not prompts and (running or waiting) and (old[0] or old[1]):
                marked.add(place)
            if waiting or rank.queued:
                rank.queued = min(longest_queue + interval, rank.queued + interval) if waiting else rank.queued // 1.2
                if waiting and rank.queued >= longest_queue:
                    marked.add(place)
            old = new
        rank.last = old


def _changes(table: dict[str, Column], name: str) -> set[int]:
    column = table.get(name, [])
    return {i for i in range(1, len(column)) if column[i] != column[i - 1] and not math.isnan(column[i])}
