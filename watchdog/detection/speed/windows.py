"""Adds a rank's readings up into windows: so much work took so many busy seconds."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from ..events import Delta
from .cost import Work

LENGTH = 10
ASSUMED_KV_TOKENS = 200_000  # for a server that does not publish its own; only the coefficient's unit hangs on it
ASSUMED_BLOCK = 16
LONG_PROMPT = 256
LONGEST_PREFIX = 128_000
PARTLY_IDLE = 0.6  # the latencies account for less than this share of the time


class Window(NamedTuple):
    began: float
    at: float
    seconds: float  # in which the engine was busy
    work: Work
    unsure: Work  # prefill that may not have been done in those seconds, or may have been left out of `work`
    long_prompts: bool  # one was being prefilled
    tokens_per_decode: float  # over 1 under speculative decoding
    admitted: float  # requests
    queue_growth: float
    queued: bool  # from start to end
    kv_usage: float
    kv_tokens: float


@dataclass(slots=True)
class _Sums:
    began: float
    waiting_then: float
    seconds: float = 0
    steps: float = 0
    decodes: float = 0
    spread: float = 0
    kv_steps: float = 0  # steps × the KV cache's usage
    prefill: float = 0
    attention: float = 0
    unsure_prefill: float = 0
    unsure_attention: float = 0
    tokens: float = 0
    admitted: float = 0
    long_prompts: bool = False

    def add_prefill(self, tokens: float, attention: float, *, share: float = 1, unsure: float = 0) -> None:
        self.prefill += tokens * share
        self.attention += attention * share
        self.unsure_prefill += abs(tokens) * unsure
        self.unsure_attention += abs(attention) * unsure


class Windows:
    __slots__ = ("_context", "_credited", "_in_step", "_still_for", "_sums")

    def __init__(self) -> None:
        self._sums: _Sums | None = None
        self._still_for = 0.0  # seconds with requests running, since the last sign of progress
        self._context = 0.0  # tokens prefilled since the last first token
        self._in_step = False  # it has seen a first token or an idle engine, so it knows when prompts began
        self._credited = 0.0  # those of them that only the KV cache has shown

    def add(self, delta: Delta, *, hurry: bool = False) -> Window | None:
        """Returns a window when one is complete, or in a hurry as soon as there is any work."""
        old, new = delta.old, delta.new
        self._in_step |= not old.running
        if not (delta.tokens or delta.prompts or delta.prefilled):
            self._still_for = self._still_for + delta.seconds if old.running and new.running else 0
            return None
        span = self._still_for + delta.seconds
        self._still_for = 0
        if self._sums is None or (span >= LENGTH and self._sums.seconds < span):  # a long step is a window by itself
            self._sums = _Sums(delta.at - span, old.waiting)
        sums = self._sums
        self._add(sums, delta, span)
        # They end at fixed times, so that a replay which begins anywhere has the same windows.
        if delta.at // LENGTH == sums.began // LENGTH and not hurry:
            return None
        self._sums = None
        return self._close(sums, delta) if sums.steps and sums.seconds else None

    def _add(self, sums: _Sums, delta: Delta, span: float) -> None:
        old, new = delta.old, delta.new
        admitted = delta.rise("first_tokens")
        gaps = delta.rise("gaps")  # one for each request and step, however many tokens a step gives it
        decodes = gaps + admitted if gaps else delta.tokens
        running = (old.running + new.running) / 2
        steps = delta.rise("steps") or decodes / max(1, running)
        if delta.prefilled:
            steps = 1

        prefill, attention = self._prefill(delta, admitted)
        busy = _busy_seconds(delta, span, gaps, steps)
        if busy is None:
            return
        sums.seconds += busy
        sums.steps += steps
        sums.decodes += decodes
        sums.spread += steps * math.log(max(1, decodes / steps)) if steps else 0
        sums.tokens += delta.tokens
        sums.admitted += admitted
        # A read that finds nothing running says nothing of how full the cache was while something did.
        in_use = [reading.kv_usage or 0 for reading in (old, new) if reading.running]
        usage = sum(in_use) / len(in_use) if in_use else 0
        sums.kv_steps += steps * usage

        # The time between tokens leaves out a prefill that ran while nothing decoded, as all do in a batch of one.
        beside_decodes = max(0, 1 - steps / max(1, decodes))
        if not old.running:
            sums.add_prefill(prefill, attention, share=0, unsure=beside_decodes / 2)
        else:
            share = 1 if busy == span else min(busy / span, beside_decodes)
            sums.add_prefill(prefill, attention, share=share, unsure=min(share, 1 - share))
        if not self._in_step and delta.prompts:
            self._in_step = True
            sums.add_prefill(prefill, attention, share=0, unsure=1)
        _add_unseen_prefill(sums, delta, decoding=decodes / max(1, steps))
        if not admitted:  # the prompt may have begun with a long prefix that was cached
            in_cache = min(usage * (new.kv_tokens or ASSUMED_KV_TOKENS), LONGEST_PREFIX)
            sums.unsure_attention += prefill * max(0, in_cache - self._context) / 2

    def _prefill(self, delta: Delta, admitted: float) -> tuple[float, float]:
        """The tokens prefilled in a delta, and their attention.

        vLLM counts a prompt only at its first token. Until then the KV cache's growth stands in for it, and is taken
        back when the count comes.
        """
        new = delta.new
        if not delta.prompts:
            decoding = delta.tokens + (new.block_size or ASSUMED_BLOCK) * math.sqrt(new.running)
            grown = max(0, delta.filled - decoding) if new.kv_tokens else 0
            self._credited += grown
            return grown, self._extend(grown)
        computed = max(0, delta.prompts - delta.rise("cached_tokens"))
        if new.first_tokens is not None and not admitted:  # SGLang counts each chunk of a prompt as it goes
            return computed, self._extend(computed)

        earlier = self._context - self._credited
        longest = max(delta.prompts / max(1, admitted), min(delta.prompts, self._credited))
        others = (delta.prompts - longest) ** 2 / max(1, admitted - 1)
        uncached = 1 - (1 - computed / delta.prompts) ** 2
        attention = (longest**2 + others) / 2 * uncached + earlier * computed
        credited = self._credited
        self._context = self._credited = 0
        return computed - credited, attention - credited**2 / 2

    def _extend(self, tokens: float) -> float:
        attention = tokens * (self._context + tokens / 2)
        self._context += tokens
        return attention

    def _close(self, sums: _Sums, last: Delta) -> Window:
        kv_tokens = last.new.kv_tokens or ASSUMED_KV_TOKENS
        work = Work(
            sums.steps,
            sums.decodes,
            sums.spread,
            sums.kv_steps * kv_tokens,
            max(0, sums.prefill),
            max(0, sums.attention),
        )
        return Window(
            began=sums.began,
            at=last.at,
            seconds=sums.seconds,
            work=work,
            unsure=Work(prefill=sums.unsure_prefill, attention=sums.unsure_attention),
            long_prompts=sums.long_prompts,
            tokens_per_decode=max(1, sums.tokens / max(1, sums.decodes)),
            admitted=sums.admitted,
            queue_growth=last.new.waiting - sums.waiting_then,
            queued=bool(sums.waiting_then and last.new.waiting),
            kv_usage=sums.kv_steps / sums.steps,
            kv_tokens=kv_tokens,
        )


def _add_unseen_prefill(sums: _Sums, delta: Delta, decoding: float) -> None:
    old, new = delta.old, delta.new
    in_cache = (old.kv_usage or 0) * (new.kv_tokens or ASSUMED_KV_TOKENS)
    context = in_cache / max(1, old.running)
    if preempted := delta.rise("preemptions"):  # each is prefilled again, and no counter shows that
        sums.add_prefill(preempted * context, preempted * context**2 / 2, share=0.5, unsure=0.5)
    finished = delta.rise("finished")
    some_prefill = new.running > decoding - finished + 0.5
    sums.long_prompts |= some_prefill or delta.prompts >= LONG_PROMPT
    if finished and some_prefill and not delta.prompts:  # what they freed hides what a prefill took
        hidden = min(in_cache, 2 * finished * context)
        sums.add_prefill(hidden, hidden * context, share=0, unsure=1)


def _busy_seconds(delta: Delta, span: float, gaps: float, steps: float) -> float | None:
    """All of the span if requests ran at both its ends, else what the time between tokens shows. None if unknown."""
    ran_throughout = bool(delta.old.running and delta.new.running)
    if not gaps:
        timed_elsewhere = delta.new.gaps is not None and delta.own and delta.tokens
        return span if ran_throughout and not timed_elsewhere else None
    decoding = steps * delta.rise("gap_seconds") / gaps
    accounted_for = decoding + delta.rise("first_token_seconds")
    return span if ran_throughout and accounted_for > PARTLY_IDLE * span else min(span, decoding)
