"""How long one rank's steps take, and whether a prefill explains it.

A step of 10 s that prefills 2,000 tokens is work on a CPU. On a GPU that usually prefills 10,000 a second it is a
crawl, and so it is anywhere if it prefills only 300.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from ... import observations as seen
from ...config import Thresholds
from ..events import NEVER, Delta, Event, Reconnected, UsualCost
from ..speed.cost import PREFILL_MARGIN, SLOWEST_PREFILL, CostModel

LONG_PROMPT = 256
ASSUMED_BLOCK = 16
IDLE_FORGETS = 10  # seconds without work, after which slow steps are forgotten


class Stretch(NamedTuple):
    """Slow steps, from one sign of progress to the next."""

    seconds: float
    steps: float
    seen_still: bool  # a read fell in between, so the steps are known to be long
    plain: bool  # no prefill explains it


class StepTimeView(NamedTuple):
    prefill_step: float | None  # its length, for as long as a prefill lasts
    prefilled_at: float  # when a slow prefill last moved
    slow_since: float | None
    slow: tuple[Stretch, ...]

    def crawl_step(self, waiting_for: float, limits: Thresholds) -> float | None:
        """The length of a step if the engine crawls. The longest is left out, since it may be a compile."""
        plain = [stretch for stretch in self.slow if stretch.plain]
        if len(plain) < max(2, len(self.slow) / 2) or not any(stretch.seen_still for stretch in plain):
            return None
        if sum(stretch.seconds for stretch in self.slow) + waiting_for < limits.crawl_after:
            return None
        usual = sorted(plain)[:-1]
        step = sum(stretch.seconds for stretch in usual) / sum(stretch.steps for stretch in usual)
        return step if step > limits.crawl_step else None


@dataclass(slots=True)
class StepTime:
    hears: ClassVar[tuple[type, ...]] = (Delta, UsualCost, seen.CanarySent, seen.CanaryEnded, seen.Rest, Reconnected)
    LOOKS_BACK: ClassVar[float] = 0

    _prefill_step: float | None = None
    _prefilled_at: float = NEVER
    _slow_since: float | None = None
    _slow: tuple[Stretch, ...] = ()
    _step_began: float | None = None
    _busy_at: float = NEVER
    _canary_at: float | None = None
    _seen_still: bool = False
    _unseen: bool = False  # a pause or a compile may have begun and ended in this step
    _was_filling: bool = False
    _unfinished: bool = False  # the last step left a prompt partly prefilled
    _filled: float = 0  # since the last long prompt
    _decoded: float = 0
    _usual: CostModel | None = None

    def view(self, now: float) -> StepTimeView:
        return StepTimeView(self._prefill_step, self._prefilled_at, self._slow_since, self._slow)

    def observe(self, event: Event, limits: Thresholds) -> None:
        match event:
            case Delta():
                self._read(event, limits)
            case UsualCost():
                self._usual = event.model
            case seen.CanarySent(backup=False):
                self._canary_at = event.at
                self._begin_step(event.at)
            case seen.CanaryEnded() if self._canary_at is not None:
                answered = event.outcome in (seen.Outcome.PASSED, seen.Outcome.ODD)
                if answered and event.at - self._canary_at < limits.crawl_step / 2:
                    self._forget_slow_steps()
                self._canary_at = None
            case seen.Rest(reason="asleep" | "paused"):
                self._step_began = self._canary_at = self._prefill_step = None
                self._forget_slow_steps()
            case Reconnected() if event.long:
                self._seen_still = False
                self._unseen = True

    def _begin_step(self, at: float) -> None:
        if self._step_began is None:
            self._step_began = at

    def _read(self, delta: Delta, limits: Thresholds) -> None:
        at = delta.at
        if delta.tokens or delta.prompts or delta.prefilled:
            self._take_steps(delta, 0 if self._step_began is None else at - self._step_began, limits)
            self._step_began = at
            self._seen_still = self._unseen = False
        else:
            self._seen_still = self._step_began is not None
            if delta.undone:
                self._prefill_step = None
        has_work = delta.new.load or self._canary_at is not None
        if has_work and delta.new.awake != 0:
            self._begin_step(at)
            self._busy_at = at
        else:
            self._step_began = self._prefill_step = None
            if at - self._busy_at > IDLE_FORGETS:
                self._forget_slow_steps()

    def _take_steps(self, delta: Delta, seconds: float, limits: Thresholds) -> None:
        steps = max(1.0, delta.rise("steps") or delta.tokens / max(1, delta.old.running, delta.new.running))
        step = seconds / steps
        self._filled += delta.filled
        self._decoded += delta.tokens
        # Once plain decoding has been seen to crawl, only a quicker step disproves it.
        if step > limits.crawl_step and (self._crawls(seconds, limits) or self._prefills_too_little(delta, seconds)):
            self._prefill_step = None
            self._was_filling = self._unfinished = explained = False
        else:
            explained = self._follow_prefill(delta, step, steps)
        if delta.prompts >= LONG_PROMPT:
            self._filled = self._decoded = 0
        if (self._prefill_step or 0) > limits.crawl_step / 2:
            self._prefilled_at = delta.at
        if step >= limits.crawl_step / 2:
            plain = not (explained or delta.rise("preemptions") or self._unseen)
            self._add_slow(Stretch(seconds, steps, self._seen_still or delta.exact, plain), delta.at, limits)
        elif delta.tokens:
            self._forget_slow_steps()

    def _crawls(self, seconds: float, limits: Thresholds) -> bool:
        return self.view(NEVER).crawl_step(seconds, limits) is not None

    def _follow_prefill(self, delta: Delta, step: float, steps: float) -> bool:
        """Keeps the length of a prefill's step up to date. Returns whether a prefill may explain these steps."""
        old, new = delta.old, delta.new
        block = new.block_size or ASSUMED_BLOCK
        long_prompt_ended = delta.prompts >= LONG_PROMPT
        # A short new prompt takes a block of its own.
        admitted = delta.prompts + block * max(1, new.running - old.running) if delta.prompts else 0
        fills = long_prompt_ended or delta.filled > 2 * delta.tokens + admitted
        # A request that ends may free more than a prefill takes.
        masked = self._was_filling and not fills and (delta.filled < 0 or delta.rise("finished") > 0)
        # Decoding takes at most one block more than its tokens need for each request; a prefill takes far more.
        beyond_decoding = self._filled > 2 * self._decoded + 1.1 * block * max(1, old.running, new.running)

        before = self._prefill_step or 0
        if long_prompt_ended:
            nothing_follows = delta.tokens and new.load <= 1
            self._prefill_step = None if nothing_follows else max(step, before / steps)
        elif (fills and (beyond_decoding or before)) or not delta.counted:
            self._prefill_step = step
        elif not (masked and before and step > before / 2):
            self._prefill_step = None
        self._was_filling = fills or (masked and self._unfinished and delta.filled < 0)
        self._unfinished = masked or (fills and not long_prompt_ended)
        return bool(fills or masked or self._prefill_step)

    def _prefills_too_little(self, delta: Delta, seconds: float) -> bool:
        """Whether a slow step took in too little of any prompt for that to be the reason."""
        usual_rate = self._usual.prefill_rate(context=max(0, self._filled)) if self._usual else 0
        least_rate = usual_rate / PREFILL_MARGIN
        tokens = delta.filled if self._unfinished and delta.filled > 0 else max(delta.filled, delta.prompts)
        if least_rate > SLOWEST_PREFILL and tokens / seconds < least_rate:
            return True
        whole_prompt = delta.prompts >= LONG_PROMPT and not self._unfinished
        return whole_prompt and delta.tokens > 2 and delta.prompts / seconds < SLOWEST_PREFILL

    def _add_slow(self, stretch: Stretch, at: float, limits: Thresholds) -> None:
        self._slow = (*self._slow, stretch)
        while len(self._slow) > 3 and sum(each.seconds for each in self._slow[1:]) >= limits.crawl_after:
            self._slow = self._slow[1:]
        if not any(each.plain for each in self._slow):
            self._slow_since = None
        elif self._slow_since is None:
            self._slow_since = at - stretch.seconds

    def _forget_slow_steps(self) -> None:
        self._slow = ()
        self._slow_since = None
        self._filled = self._decoded = 0
