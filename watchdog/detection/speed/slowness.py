"""Holds one rank's windows against its cost model, and decides which of them the model may learn from.

- It learns only at loads where it is still in doubt. So neither a lasting fault nor a slow decay becomes usual.
- A run of slow windows is held back. If it ends unproved it was noise or a new kind of load, and is learned after all.
"""

import math
from collections.abc import Sequence
from enum import StrEnum
from statistics import median
from typing import NamedTuple

from ...config import Thresholds
from .cost import PREFILL_MARGIN, SLOWEST_PREFILL, CostModel, Price, Work
from .windows import Window

WARN_AFTER = 90
PAGE_AFTER = 55
FORGET_AFTER = 150  # without a window
PROOFS_NEEDED = 3  # windows that are slow beyond any doubt
KNOWN_WELL = 0.04  # a doubt below this share of the price: nothing more is learned at that load
STILL_LEARNING = 0.25  # and above this share
RECENT = 6  # windows over which `slowdown` and `load` are taken
RUN_KEPT = 12
MANY_STEPS = 10
# An unproved run that is so many doubts or so many times above its price is learned only after half an hour.
IMPLAUSIBLE_DOUBTS = 1.5
IMPLAUSIBLE_RATIO = 4
IMPLAUSIBLE_FOR = 1800
QUICKER = 0.6  # RUN_KEPT windows in a row below this share mean that it was slow while it learned
NEARLY = 0.8  # a window counts towards a page at this share of `very_slow_ratio`
USUAL_MAX_NUM_SEQS = 256
ROLLOUT_RATIO = 1.4  # so that a version which is 1.5 times slower is called so in spite of noise


class Against(StrEnum):
    ITSELF = ""
    SIBLINGS = "its siblings"
    LAST_VERSION = "the version before"


class Timed(NamedTuple):
    window: Window
    usual: Price
    against: Against
    unsure: float  # seconds that work which could not be counted may have taken

    @property
    def ratio(self) -> float:
        return self.window.seconds / self.usual.seconds


class Spell(NamedTuple):
    since: float
    very: bool  # slow enough to page
    ratio: float
    against: Against


class RankSpeed(NamedTuple):
    at: float
    token_seconds: float
    usual_token_seconds: float | None
    slowdown: float | None  # None while it learns this load
    load: float | None
    spell: Spell | None
    suspected: Spell | None  # very slow in two windows, and so proved if the next step is long too
    step_seconds: float
    work: Work  # of the recent windows
    kv_tokens: float


class Slowness:
    __slots__ = (
        "_held",
        "_proofs",
        "_proved_since",
        "_quicker",
        "_recent",
        "_run",
        "_since",
        "_skipped",
        "_spell",
        "_usual_in_a_row",
        "_very",
        "model",
        "speed",
    )

    def __init__(self, model: CostModel | None) -> None:
        self.model = model
        self.speed: RankSpeed | None = None
        self._recent: list[Timed] = []
        self._quicker = 0
        self._skipped = False
        self._begin_anew()

    def _begin_anew(self) -> None:
        self._run: list[Timed] = []  # the last of a run of slow windows
        self._held: list[Window] = []
        self._very: list[Window] = []
        self._since = 0.0
        self._proofs = 0
        self._proved_since = math.inf
        self._usual_in_a_row = 0
        self._spell: Spell | None = None

    @property
    def pages(self) -> bool:
        return self._spell is not None and self._spell.very

    def take(self, window: Window, limits: Thresholds, reference: CostModel | None, against: Against) -> None:
        if self._recent and window.began - self._recent[-1].window.at > FORGET_AFTER:
            self._recent = []
            self._begin_anew()
        if self.model is None:
            self.model = CostModel.first_guess(window.work, window.seconds)
        if not self.pages and _may_be_a_slow_prefill(window, self.model, limits):
            self._skipped = True
            return
        if self._skipped:  # its prompts were prefilled in the windows that were skipped
            self._skipped = False
            window = window._replace(unsure=Work(prefill=window.work.prefill, attention=window.work.attention))
        own = self.model.price(window.work)
        timed = Timed(window, own, Against.ITSELF, self.model.seconds(window.unsure))
        believed = self.model.believed
        if reference and (theirs := reference.price(window.work)).at_most < own.seconds:
            timed = Timed(window, theirs, against, reference.seconds(window.unsure))
            believed = True
        self._recent = [*self._recent[1 - RECENT :], timed]
        if believed:
            self._follow(timed, limits)
        if not self.model.believed or timed.against or not self._run:
            self._learn(window, own)
        else:
            self._hold_back(window)
        self._notice_if_quicker(window, own)
        self.speed = self._summary(believed=believed)

    # Judging.

    def _follow(self, timed: Timed, limits: Thresholds) -> None:
        if timed.ratio >= (1 + limits.slow_ratio) / 2:
            self._usual_in_a_row = 0
            if self._is_proof(timed):
                self._proofs += 1
                self._proved_since = min(self._proved_since, timed.window.began)
        elif not self._run:
            return
        else:
            self._usual_in_a_row += 1
        if self._usual_in_a_row >= (1 if self.pages and timed.window.work.steps >= MANY_STEPS else 2):
            for window in () if self._spell else self._held:
                self._learn(window)
            self._begin_anew()
            return
        if not self._run:
            self._since = timed.window.began
        self._run = [*self._run[1 - RUN_KEPT :], timed]
        if self._proofs >= PROOFS_NEEDED:
            self._spell = self._judge(limits)
        self._very = self._very_slow_windows(limits) if self._proofs >= PROOFS_NEEDED - 1 else []

    def _is_proof(self, timed: Timed) -> bool:
        window = timed.window
        # A short time, such as canaries alone give, varies much.
        noise = min(2.5, 0.15 + 0.7 / math.sqrt(window.seconds)) * timed.usual.seconds
        excess = window.seconds - timed.usual.seconds - timed.unsure
        return excess > math.hypot(noise, 3 * timed.usual.doubt)

    def _judge(self, limits: Thresholds) -> Spell | None:
        last = self._run[-1]
        ratio = median(timed.ratio for timed in self._run)
        if self._is_very_slow(limits) and last.against is not Against.LAST_VERSION:
            return Spell(self._since, True, median(timed.ratio for timed in self._run[-3:]), last.against)
        least = min(limits.slow_ratio, ROLLOUT_RATIO) if last.against is Against.LAST_VERSION else limits.slow_ratio
        lasted = last.window.at - self._proved_since >= WARN_AFTER
        if self._spell or (lasted and ratio >= least and not self._uncounted_work_explains_the_run()):
            return Spell(self._since, False, ratio, last.against)
        return None

    def _uncounted_work_explains_the_run(self) -> bool:
        """Behind a cached prefix, most windows of a long prefill look slow, and its last looks quick."""
        excess = sum(timed.window.seconds - timed.usual.seconds for timed in self._run)
        return excess <= sum(timed.unsure for timed in self._run)

    def _is_very_slow(self, limits: Thresholds) -> bool:
        least = NEARLY * limits.very_slow_ratio
        if self._spell and self._spell.very:
            return any(timed.ratio >= least / 2 for timed in self._run[-3:])
        very = self._very_slow_windows(limits)
        lengths = [window.at - window.began for window in very]
        if len(lengths) < PROOFS_NEEDED or sum(lengths) < PAGE_AFTER:
            return False
        return sum(lengths) - max(lengths) >= PAGE_AFTER * 0.75  # the longest may be a compile

    def _very_slow_windows(self, limits: Thresholds) -> list[Window]:
        """Find the very slow windows. Other windows may lie between them, but the last window must be very slow."""
        least = NEARLY * limits.very_slow_ratio
        if not _slower_than(self._run[-1], least):
            return []
        # The fault may have begun in the middle of the first.
        first = self._run[:1] if _slower_than(self._run[0], least / 4) else []
        return [timed.window for timed in first + [each for each in self._run[1:] if _slower_than(each, least)]]

    # Learning.

    def _learn(self, window: Window, price: Price | None = None) -> None:
        assert self.model
        price = price or self.model.price(window.work)
        if price.doubt > KNOWN_WELL * price.seconds or not self.model.believed:
            self.model = self.model.learn(window.work, window.seconds, self.model.price(window.unsure).at_most)

    def _hold_back(self, window: Window) -> None:
        self._held = [*self._held[1 - RUN_KEPT :], window]
        if self._proofs >= PROOFS_NEEDED or len(self._held) < RECENT:
            return
        doubts = median((timed.window.seconds - timed.usual.seconds) / timed.usual.doubt for timed in self._run)
        plausible = doubts < IMPLAUSIBLE_DOUBTS and median(timed.ratio for timed in self._run) < IMPLAUSIBLE_RATIO
        if plausible or window.at - self._since >= IMPLAUSIBLE_FOR:
            self._learn(self._held.pop(0))

    def _notice_if_quicker(self, window: Window, own: Price) -> None:
        self._quicker = self._quicker + 1 if window.seconds < QUICKER * (own.seconds - own.doubt) else 0
        if self._quicker >= RUN_KEPT:
            self._quicker = 0
            self._recent = self._recent[-1:]
            self.model = CostModel.first_guess(window.work, window.seconds)

    # Telling.

    def _suspected(self) -> Spell | None:
        if len(self._very) < PROOFS_NEEDED - 1 or self._run[-1].against is Against.LAST_VERSION:
            return None
        if any(not window.long_prompts for window in self._very[-2:]):
            return None  # they may be two compiles. If not, it is soon found hung or crawling
        last = self._run[-1]
        return Spell(self._very[0].began, True, last.ratio, last.against)

    def _summary(self, *, believed: bool) -> RankSpeed:
        assert self.model
        windows = [timed.window for timed in self._recent]
        last = windows[-1]
        work = Work._make(map(sum, zip(*(window.work for window in windows), strict=True)))
        usual = sum(timed.usual.seconds for timed in self._recent)
        doubt = sum(timed.usual.doubt for timed in self._recent)
        known = self._spell is not None or (believed and doubt < STILL_LEARNING * usual)
        token_seconds = last.seconds / last.work.steps / last.tokens_per_decode
        return RankSpeed(
            at=last.at,
            token_seconds=token_seconds,
            usual_token_seconds=token_seconds / self._recent[-1].ratio if known else None,
            slowdown=sum(window.seconds for window in windows) / usual if known else None,
            load=_load(self.model, windows, work) if known else None,
            spell=self._spell,
            suspected=self._suspected(),
            step_seconds=last.seconds / last.work.steps,
            work=work,
            kv_tokens=last.kv_tokens,
        )


def _may_be_a_slow_prefill(window: Window, model: CostModel, limits: Thresholds) -> bool:
    """Unless it is known to prefill far faster than a CPU, long steps that prefill are neither judged nor learned."""
    long_steps = window.seconds / window.work.steps > limits.crawl_step / 2
    counted_as_it_goes = window.admitted >= 1.5 * window.work.steps
    if not long_steps or not window.long_prompts or counted_as_it_goes:
        return False
    return model.prefill_rate(context=0) < PREFILL_MARGIN * SLOWEST_PREFILL


def _slower_than(timed: Timed, ratio: float) -> bool:
    """The backlog that a fault gathers is a new load, whose price is a guess. It must not excuse the fault."""
    usual = timed.usual
    return timed.window.seconds >= ratio * max(usual.seconds - usual.doubt, usual.seconds / 1.5, timed.unsure / 2)


def _load(model: CostModel, windows: Sequence[Window], work: Work) -> float:
    """The usual time for the work that arrives, in full batches, over the time that passes."""
    batch = work.decodes / work.steps
    if batch >= 1 and not windows[-1].queued:
        fits_in_cache = batch / max(windows[-1].kv_usage, 1e-9)
        full = max(batch, min(fits_in_cache, USUAL_MAX_NUM_SEQS))
        steps = work.decodes / full
        work = work._replace(steps=steps, spread=steps * math.log(full))
    admitted = sum(window.admitted for window in windows)
    arrived = admitted + sum(window.queue_growth for window in windows)
    arrivals_per_admission = max(0, arrived) / admitted if admitted else 1
    return arrivals_per_admission * model.seconds(work) / (windows[-1].at - windows[0].began)
