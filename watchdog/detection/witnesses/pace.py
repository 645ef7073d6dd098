"""How long one rank's steps take, and whether a prefill explains it.

A step of 10 s that reads 2,000 tokens of a prompt is work on a CPU. On a card that has been seen to read 10,000 a
second it is a crawl, and so it is anywhere if it reads only 300.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from ... import observations as seen
from ...config import Thresholds
from ..meter import NEVER, Delta, Reconnected

LONG_PROMPT = 256
ASSUMED_BLOCK = 16
MEMORY = 10
SLOWEST_READING = 100  # prompt tokens a second, on one CPU core
SPEEDS_KEPT = 8
SPEED_MARGIN = 4
DOUBLING_CONTEXT = 32_000  # the length of prompt at which attention halves the speed of reading


class Stretch(NamedTuple):
    seconds: float
    steps: float
    seen_still: bool
    plain: bool  # no prefill explains it


@dataclass(slots=True)
class Pace:
    prefill_step: float | None = None  # set for as long as a prefill lasts
    prefilled_at: float = NEVER  # when a slow one last moved
    slow_since: float | None = None
    _slow: list[Stretch] = field(default_factory=list)
    _step_began: float | None = None
    _busy_at: float = NEVER
    _canary_at: float | None = None
    _seen_still: bool = False
    _unseen: bool = False  # a pause or a compile may have begun and ended in this step
    _was_filling: bool = False
    _unfinished: bool = False  # the last step left a prompt part read
    _filled: float = 0
    _decoded: float = 0
    _reading_from: float = NEVER
    _slow_at: float = NEVER
    _speeds: tuple[float, ...] = ()

    def observe(
        self, event: Delta | seen.CanarySent | seen.CanaryEnded | seen.Rest | Reconnected, limits: Thresholds
    ) -> None:
        match event:
            case Delta():
                self._read(event, limits)
            case seen.CanarySent(backup=False):
                self._canary_at = event.at
                self._step_began = event.at if self._step_began is None else self._step_began
            case seen.CanaryEnded() if self._canary_at is not None:
                answered = event.outcome in (seen.Outcome.PASSED, seen.Outcome.ODD)
                if answered and event.at - self._canary_at < limits.crawl_step / 2:
                    self._speed_up()
                self._canary_at = None
            case seen.Rest(reason="asleep" | "paused"):
                self._step_began = self._canary_at = self.prefill_step = None
                self._speed_up()
            case Reconnected() if event.long:
                self._seen_still, self._unseen = False, True

    def crawl_step(self, waiting_for: float, limits: Thresholds) -> float | None:
        """The length of a step if the engine crawls. The longest is left out, since it may be a compile."""
        plain = [stretch for stretch in self._slow if stretch.plain]
        if len(plain) < 2 or len(plain) < len(self._slow) / 2 or not any(stretch.seen_still for stretch in plain):
            return None
        if sum(stretch.seconds for stretch in self._slow) + waiting_for < limits.crawl_after:
            return None
        usual = sorted(plain)[:-1]
        step = sum(stretch.seconds for stretch in usual) / sum(stretch.steps for stretch in usual)
        return step if step > limits.crawl_step else None

    def _read(self, delta: Delta, limits: Thresholds) -> None:
        at = delta.scrape.at
        if delta.tokens or delta.prompts or delta.prefilled:
            self._take_steps(delta, 0 if self._step_began is None else at - self._step_began, limits)
            self._step_began, self._seen_still, self._unseen = at, False, False
        else:
            self._seen_still = self._step_began is not None
            self.prefill_step = None if delta.undone else self.prefill_step
        if (delta.new.load or self._canary_at is not None) and delta.new.awake != 0:
            self._step_began, self._busy_at = at if self._step_began is None else self._step_began, at
        else:
            self._step_began = self.prefill_step = None
            self._reading_from = NEVER if delta.new.load else at  # a prompt that slept was partly read before
            if at - self._busy_at > MEMORY:
                self._speed_up()

    def _take_steps(self, delta: Delta, seconds: float, limits: Thresholds) -> None:
        old, new, tokens, prompts, at = delta.old, delta.new, delta.tokens, delta.prompts, delta.scrape.at
        steps = max(1.0, delta.rise("steps") or tokens / max(1, old.running, new.running))
        step, block = seconds / steps, new.block_size or ASSUMED_BLOCK
        # A short new prompt takes a block of its own, and a request that ends may free more than a prefill takes.
        admitted = prompts + block * max(1, new.running - old.running) if prompts else 0
        fills = delta.filled > 2 * tokens + admitted or prompts >= LONG_PROMPT
        masked = self._was_filling and (delta.filled < 0 or delta.rise("finished") > 0) and not fills
        self._filled, self._decoded = self._filled + delta.filled, self._decoded + tokens
        # Decoding takes at most one block more than its tokens need for each request; a prefill takes far more.
        beyond_decoding = self._filled > 2 * self._decoded + 1.1 * block * max(1, old.running, new.running)

        # Once plain decoding has been seen to crawl, only a quicker step disproves it.
        if step > limits.crawl_step and (self.crawl_step(seconds, limits) or self._too_slow(delta, seconds)):
            fills, masked, self.prefill_step = False, False, None
        elif prompts >= LONG_PROMPT:
            self.prefill_step = None if tokens and new.load <= 1 else max(step, (self.prefill_step or 0) / steps)
        elif (fills and (beyond_decoding or self.prefill_step)) or not tokens + prompts:
            self.prefill_step = step
        elif not (masked and self.prefill_step and step > self.prefill_step / 2):
            self.prefill_step = None
        self._was_filling, self._unfinished = (
            fills or (masked and self._unfinished and delta.filled < 0),
            masked or (fills and prompts < LONG_PROMPT),
        )
        if prompts >= LONG_PROMPT:
            self._filled = self._decoded = 0
            self._learn_speed(delta, quick=step < limits.crawl_step / 2 and at - self._slow_at > 3 * MEMORY)
        if (self.prefill_step or 0) > limits.crawl_step / 2:
            self.prefilled_at = at
        if step >= limits.crawl_step / 2:
            self._slow_at = at
            self._add_slow(
                Stretch(
                    seconds,
                    steps,
                    self._seen_still or delta.exact,
                    not (fills or masked or self.prefill_step or delta.rise("preemptions") or self._unseen),
                ),
                at,
                limits,
            )
        elif tokens:
            self._speed_up()

    def _too_slow(self, delta: Delta, seconds: float) -> bool:
        """Whether a slow step read too little of any prompt for that to be the reason."""
        if len(self._speeds) == SPEEDS_KEPT:
            usual = sorted(self._speeds)[-2] / (1 + max(0, self._filled) / DOUBLING_CONTEXT)
            read = delta.filled if self._unfinished and delta.filled > 0 else max(delta.filled, delta.prompts)
            if read / seconds < usual / SPEED_MARGIN > SLOWEST_READING:
                return True
        whole_prompt = delta.prompts >= LONG_PROMPT and not self._unfinished
        return whole_prompt and delta.tokens > 2 and delta.prompts / seconds < SLOWEST_READING

    def _learn_speed(self, delta: Delta, *, quick: bool) -> None:
        """A prompt counts only when it is all read, so it may have been under way since the one before it."""
        read, took = delta.prompts - delta.rise("cached_tokens"), delta.scrape.at - self._reading_from
        if not delta.old.running:  # the gauges do not show a first step
            took = max(took, delta.rise("first_token_seconds"))
        if quick and read >= LONG_PROMPT and 0 < took < -NEVER:
            self._speeds = (*self._speeds, read / took)[-SPEEDS_KEPT:]
        self._reading_from = delta.scrape.at - delta.seconds

    def _add_slow(self, stretch: Stretch, at: float, limits: Thresholds) -> None:
        self._slow.append(stretch)
        while len(self._slow) > 3 and sum(each.seconds for each in self._slow[1:]) >= limits.crawl_after:
            del self._slow[0]
        if not any(each.plain for each in self._slow):
            self.slow_since = None
        elif self.slow_since is None:
            self.slow_since = at - stretch.seconds

    def _speed_up(self) -> None:
        self._slow.clear()
        self.slow_since, self._filled, self._decoded = None, 0, 0
