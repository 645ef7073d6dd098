"""How fast each rank is, against what it has learned to be usual at a like load. It outlives the process.

A rank keeps samples of ten seconds: its first two minutes, and later a few at each load that is new to it. The usual
time is the median of the nearest, scaled up where the load is now higher. A later sample is cut to that, so
neither a lasting fault nor a slow decay becomes usual.
"""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median

from ... import observations as seen
from ...config import Thresholds
from ..meter import NEVER, Delta, NewProcess

PERIOD, LONGEST_SAMPLE = 10, 25
FIRST_SAMPLES, MOST_SAMPLES, NEAREST = 11, 32, 5
LIKE, LONGER = 1.3, 2  # loads within the first factor are alike; prompts past the second are other work
PILING = 1.1  # the growth of the batch from one sample to the next
NOISE = 0.875  # a ratio counts as reached at this share of it
WARN_AFTER, PAGE_AFTER, FORGET_AFTER = 100, 60, 150
# What may double the time of a step. They are set by a CPU, and so leave a card more room than it needs.
BATCH, KV_USAGE, PROMPT_PER_STEP = 16, 0.1, 16
SHORT_PROMPT, LONG_PROMPT, DOUBLING_CONTEXT = 32, 256, 16_000
SHORTEST_FIRST_TOKEN = 0.25  # nobody is woken for less than some times this
Load = tuple[float, float, float]
Heard = Delta | NewProcess | seen.Rest | seen.Scrape | seen.Version | seen.Baseline | seen.SiblingSpeed


@dataclass(slots=True)
class Spell:
    """A run of slow samples. Two quick ones in a row end it."""

    since: float | None = None
    until: float = NEVER
    hits: int = 0
    missed: bool = False
    times: tuple[float, float] = (0, 1)  # the last slow sample's seconds, and the usual

    def note(self, since: float, until: float, times: tuple[float, float], *, slow: bool) -> None:
        if until - self.until > FORGET_AFTER or (self.missed and not slow):
            self.since, self.hits = None, 0
        if slow:
            self.since, self.until = since if self.since is None else self.since, until
            self.times = times
        self.hits, self.missed = max(0, self.hits + (1 if slow else -1)), not slow

    def lasted(self, seconds: float, now: float) -> bool:
        if self.since is None or now - self.until > FORGET_AFTER:
            return False
        return self.hits >= seconds / 20 and self.until - self.since >= seconds


@dataclass(slots=True)
class Measure:
    """One kind of time: between tokens, or to the first."""

    samples: Sequence[float] = ()  # four numbers each: a load, and its seconds. Replaced, never changed
    seconds: float | None = None
    usual: float | None = None
    slow: Spell = field(default_factory=Spell)
    very_slow: Spell = field(default_factory=Spell)
    by_siblings: bool = False  # `usual` is theirs, which is lower
    _usual_before: float = 0
    _batch: float = 0
    _quicker: int = 0

    def take(
        self,
        seconds: float,
        load: Load,
        span: tuple[float, float],
        limits: Thresholds,
        *,
        floor: float = 0,
        reading: float = 1,
        siblings: Sequence[float] = (),
        new_work: bool = False,
    ) -> None:
        self.seconds = seconds
        if len(self.samples) < 4 * FIRST_SAMPLES:
            self.samples, self.usual = array("f", [*self.samples, *load, seconds]), None
            return
        usual, known = expected(self.samples, load, reading)
        theirs = expected(siblings, load, reading)[0] if len(siblings) >= 4 * FIRST_SAMPLES else usual
        self.by_siblings = theirs < usual / 2
        self.usual = max(theirs if self.by_siblings else usual, floor)
        # Once proved, or while requests pile up behind it, it must fall well below the limit.
        piling, self._batch = load[0] > PILING * self._batch, load[0]
        proved = self.slow.lasted(PAGE_AFTER, span[1]) or (piling and self.very_slow.lasted(2 * PERIOD - 1, span[1]))
        slow = seconds >= max(1.5, NOISE * limits.slow_ratio / (1 + proved)) * self.usual
        if new_work or not (slow and self._usual_before):
            self._usual_before = min(self.usual, max(2 * seconds, floor))
        self.slow.note(*span, (seconds, self.usual), slow=slow)
        # A slow engine gathers a backlog, which must not excuse it. Far longer prompts than ever are no backlog.
        very = seconds >= NOISE * limits.very_slow_ratio * min(self.usual, self._usual_before)
        if very or not slow or self.very_slow.lasted(PAGE_AFTER, span[1]):  # a generous scaling disproves nothing
            self.very_slow.note(*span, (seconds, self.usual), slow=slow and very)
        self._quicker = self._quicker + 1 if known and seconds < usual / 3 else 0
        if self._quicker > FIRST_SAMPLES:  # it was slow while it learned
            self.samples, self._quicker = (), 0
        elif not known and seconds < 2 * usual:  # the first samples always stay, and bound the later
            first, later = self.samples[: 4 * FIRST_SAMPLES], self.samples[4 * FIRST_SAMPLES :]
            later = later[4:] if len(self.samples) >= 4 * MOST_SAMPLES else later
            self.samples = array("f", [*first, *later, *load, min(seconds, usual)])


def expected(samples: Sequence[float], load: Load, reading: float) -> tuple[float, bool]:
    """The usual seconds at a load, and whether samples at a like load say so. `reading` weighs a step's prompts."""
    near, numbers, prompts = [], iter(samples), 1 + (load[2] - 1) * reading
    for a, b, c, seconds in zip(numbers, numbers, numbers, numbers, strict=False):
        a, b, c = load[0] / a, load[1] / b, prompts / (1 + (c - 1) * reading)
        distance = (a if a > 1 else 1 / a) * (b if b > 1 else 1 / b) * (c if c > 1 else 1 / c)
        near.append((distance, seconds * ((a if a > 1 else 1) + (b if b > 1 else 1) + (c if c > 1 else 1) - 2)))
    near.sort()
    return median(seconds for _, seconds in near[:NEAREST]), near[NEAREST // 2][0] < LIKE


@dataclass(slots=True)
class Period:
    began: float
    readings: int = 0
    running: float = 0
    usage: float = 0
    steps: float = 0
    read: float = 0  # tokens of prompts
    prompts: float = 0  # the same with those that were cached, counted at their end
    tokens: float = 0
    gaps: float = 0
    token_seconds: float = 0
    first_tokens: float = 0
    first_token_seconds: float = 0
    preemptions: float = 0

    def add(self, delta: Delta) -> None:
        old, new, firsts = delta.old, delta.new, delta.rise("first_tokens")
        self.readings += 1
        self.running += max(old.running, new.running)
        self.usage += max(old.kv_usage or 0, new.kv_usage or 0)
        self.steps += delta.rise("steps") or delta.tokens / max(1, new.running)
        self.read += max(0, delta.prompts - delta.rise("cached_tokens"), 0 if firsts else delta.filled - delta.tokens)
        self.preemptions += delta.rise("preemptions")
        self.prompts += delta.prompts
        self.first_tokens += firsts
        self.first_token_seconds += delta.rise("first_token_seconds")
        if new.gap_seconds is not None:  # under speculative decoding, one gap ends in several tokens
            self.gaps += delta.rise("gaps")
            self.tokens += max(delta.rise("gaps"), delta.tokens - firsts)
            self.token_seconds += delta.rise("gap_seconds")
        elif old.running and new.running and not (delta.own and delta.tokens):
            self.tokens += delta.tokens
            self.token_seconds += delta.seconds * min(old.running, new.running)


@dataclass(slots=True)
class RankSpeed:
    token: Measure = field(default_factory=Measure)
    first_token: Measure = field(default_factory=Measure)
    _period: Period | None = None
    _queued_at: float = NEVER
    _unfinished: float = 0  # tokens read since the last first token
    _longest: float = SHORT_PROMPT  # of the contexts that it served at its usual speed
    _reading_weight: float = 1
    _reading_time: float = 0  # for each token of a prompt

    def __post_init__(self) -> None:
        self.weigh_reading()

    def read(self, delta: Delta, limits: Thresholds, siblings: Sequence[float]) -> None:
        at = delta.scrape.at
        period = self._period = self._period or Period(at - delta.seconds)
        period.add(delta)
        self._queued_at = at if delta.new.waiting or delta.old.waiting else self._queued_at
        if at // PERIOD == period.began // PERIOD:
            return
        self._period, steps = None, max(1, period.steps)
        batch = max(period.running / period.readings, period.gaps / steps, 1)
        self._unfinished = 0 if period.first_tokens or period.prompts else self._unfinished + period.read
        context = max(
            self._unfinished, period.read / max(1, period.first_tokens), period.prompts / max(1, period.first_tokens)
        )
        decoding, reading = (
            1 + batch / BATCH,
            1 + period.read * (1 + context / DOUBLING_CONTEXT) / steps / PROMPT_PER_STEP,
        )
        if period.preemptions >= max(1, batch / 8):  # the time went into work that the counters do not show
            return
        if period.tokens and period.token_seconds:
            load = (decoding, 1 + period.usage / period.readings / KV_USAGE, reading)
            seconds = period.token_seconds / period.tokens
            self.token.take(
                seconds,
                load,
                (at - min(max(seconds, PERIOD), LONGEST_SAMPLE), at),
                limits,
                floor=self._reading_time * period.read / steps,
                reading=self._reading_weight,
                siblings=siblings,
                new_work=context > LONGER * self._longest,
            )
            self._longest = self._longest if self.token.slow.hits else max(self._longest, context)
        seconds = period.first_token_seconds / max(1, period.first_tokens)
        if seconds and self._queued_at < period.began - seconds:
            load = (decoding, max(1, period.read / max(1, period.first_tokens) / SHORT_PROMPT), reading)
            self.first_token.take(
                seconds, load, (at - min(seconds, LONGEST_SAMPLE), at), limits, floor=SHORTEST_FIRST_TOKEN
            )

    def weigh_reading(self) -> None:
        """What a prompt costs, as the times to a first token show. A card reads far faster than a CPU."""
        firsts, tokens = self.first_token.samples, self.token.samples[3::4]
        prompts = [(size * SHORT_PROMPT, took) for size, took in zip(firsts[1::4], firsts[3::4], strict=True)]
        at_most = median(took / size for size, took in prompts) if len(prompts) >= NEAREST and tokens else -NEVER
        self._reading_weight = min(1, at_most * PROMPT_PER_STEP / min(tokens, default=1))
        # Prompts that were read while nothing decoded have left no mark on the time for a token.
        # Most first tokens also waited for other prompts, so the quicker ones tell.
        step = median(tokens or [0])
        times = sorted((took - 2 * step) / size for size, took in prompts if size >= LONG_PROMPT)
        self._reading_time = times[len(times) // 4] if times else 0


@dataclass(slots=True)
class Speed:
    ranks: dict[str, RankSpeed] = field(default_factory=dict)
    baseline: seen.Baseline = field(default_factory=lambda: seen.Baseline(0))
    siblings: Sequence[float] = ()

    def observe(self, event: Heard, limits: Thresholds) -> None:
        known = self.baseline
        match event:
            case seen.Rest(reason="asleep" | "paused") | Delta(new=seen.Reading(awake=0)) | NewProcess():
                self._adopt(known)  # which ends any spell
            case Delta() if event.seconds > 0 and not event.exact:
                self._read(event, limits)
            case seen.SiblingSpeed():
                self.siblings = event.token
            case seen.Baseline():
                self._adopt(event)
            case seen.Scrape(model=model) if model and model != known.model:
                self._adopt(seen.Baseline(event.at, model, known.version))
            case seen.Version(version=version) if version != known.version:
                kept = ({}, {}) if known.version else (known.token, known.first_token)
                self._adopt(seen.Baseline(event.at, known.model, version, *kept))

    def _adopt(self, baseline: seen.Baseline) -> None:
        self.baseline = baseline
        self.ranks = {
            name: RankSpeed(Measure(baseline.token.get(name, ())), Measure(baseline.first_token.get(name, ())))
            for name in (*baseline.token, *baseline.first_token)
        }

    def _read(self, delta: Delta, limits: Thresholds) -> None:
        rank = self.ranks.get(delta.engine) or self.ranks.setdefault(delta.engine, RankSpeed())
        before = rank.token.samples, rank.first_token.samples
        rank.read(delta, limits, self.siblings)
        if rank.token.samples is not before[0] or rank.first_token.samples is not before[1]:
            rank.weigh_reading()
            self.ranks = {name: kept for name, kept in self.ranks.items() if name in delta.scrape.engines}
            token = {name: kept.token.samples for name, kept in self.ranks.items()}
            first = {name: kept.first_token.samples for name, kept in self.ranks.items()}
            self.baseline = seen.Baseline(delta.scrape.at, self.baseline.model, self.baseline.version, token, first)
