"""Compares each reply with the last, once, so that the witnesses hear of changes and not of totals."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from .. import observations as seen

NEVER = float("-inf")
OUTAGE = 4
BALANCER_MEMORY = 600
ASSUMED_PROMPT = 64
LONGEST_TEMPLATE = 1000
OTHER_CANARIES = 6  # the most that other watchdogs send between two readings
# For a server that does not publish its own. It underrates a step's fill, so decoding never passes for a prefill.
ASSUMED_KV_TOKENS = 50_000


class Delta(NamedTuple):
    """What one rank did between two readings. A first reading is compared with itself."""

    engine: str
    scrape: seen.Scrape
    seconds: float
    old: seen.Reading
    new: seen.Reading
    tokens: float
    prompts: float
    filled: float  # tokens by which the KV cache grew
    counted: bool  # a counter moved
    own: bool  # our canaries account for that
    prefilled: bool  # no counter moved, but the KV cache reached a new high, which is the only trace of a prefill
    undone: bool  # most of such a rise is gone, though no request left
    exact: bool  # it covers the whole time since the last, as a stats line does

    def rise(self, name: str) -> float:
        change = (getattr(self.new, name) or 0.0) - (getattr(self.old, name) or 0.0)
        return change if change > 0 else 0.0


class NewProcess(NamedTuple):
    at: float
    away: float  # how long nothing answered before it


class Reconnected(NamedTuple):
    at: float
    since: float
    fault: seen.Fault

    @property
    def long(self) -> bool:
        return self.at - self.since >= OUTAGE


class Balanced(NamedTuple):
    """The page that follows may come from any of several servers."""

    until: float


Event = seen.Observation | Delta | NewProcess | Reconnected | Balanced
CanaryEvent = seen.CanarySent | seen.CanaryToken | seen.CanaryEnded
Break = NewProcess | Reconnected | seen.Rest  # what was seen before may no longer hold


class Meter:
    def __init__(self, *, http: bool) -> None:
        self._http = http
        self._last: seen.Scrape | None = None
        self._blind = True
        self._ranks: defaultdict[str, _RankMeter] = defaultdict(_RankMeter)
        self._outage: Reconnected | None = None
        self._jumps: tuple[float, ...] = ()
        self._back: Reconnected | None = None
        self._earlier_start: float | None = None
        self._balanced_until = NEVER

    def events(self, event: seen.Observation) -> Iterator[Event]:
        """The observation, and what follows from it."""
        if isinstance(event, (seen.Scrape, seen.Health)) or (isinstance(event, seen.Rest) and event.reason):
            yield from self._reconnect(event.at)
        match event:
            case seen.Scrape():
                yield from self._read(event)
                return
            case seen.NoAnswer(started=since, fault=fault):
                self._outage = Reconnected(event.at, self._outage.since if self._outage else since, fault)
                if fault is seen.Fault.REFUSED:
                    self._jumps = ()
            case seen.LogStart() if not self._http:
                self._last = None
                yield self._new_process(event.at)
            case seen.CanarySent() | seen.CanaryEnded():
                self._ranks[event.engine].count_canary(event)
        yield event

    def _reconnect(self, at: float) -> Iterator[Event]:
        if self._outage:
            back, self._outage = self._outage._replace(at=at), None
            self._back = back
            if back.long and back.fault is seen.Fault.REFUSED and self._blind:
                yield self._new_process(at)
            yield back

    def _new_process(self, at: float) -> NewProcess:
        self._ranks.clear()
        return NewProcess(at, self._back.at - self._back.since if self._back and at - self._back.at < OUTAGE else 0)

    def _read(self, scrape: seen.Scrape) -> Iterator[Event]:
        last = self._last
        if last and _counters_jumped(last, scrape):
            if self._balancing(last, scrape):
                self._balanced_until = scrape.at + BALANCER_MEMORY
                self._ranks.clear()
                yield Balanced(self._balanced_until)
            else:
                yield self._new_process(scrape.at)
        if scrape.engines or not last or not last.engines:
            self._last = scrape
        self._blind = not scrape.engines or scrape.at < self._balanced_until
        yield scrape
        if not self._blind:
            for gone in self._ranks.keys() - scrape.engines.keys():
                del self._ranks[gone]
            for name in scrape.engines:
                yield self._ranks[name].read(name, scrape, exact=not self._http)

    def _balancing(self, old: seen.Scrape, new: seen.Scrape) -> bool:
        """No engine restarts thrice in two minutes without refusing a connection, or gets an old start time back."""
        self._jumps = (*self._jumps[-2:], new.at)
        returned = new.process_start is not None and new.process_start == self._earlier_start != old.process_start
        self._earlier_start = old.process_start
        repeated = len(self._jumps) == 3 and new.at - self._jumps[0] < 120
        return self._http and (returned or repeated or new.at < self._balanced_until)


def _counters_jumped(old: seen.Scrape, new: seen.Scrape) -> bool:
    if old.process_start and new.process_start and abs(old.process_start - new.process_start) > 2:
        return True
    pairs = ((old.engines[name], now) for name, now in new.engines.items() if name in old.engines)
    return any(b.generation_tokens < a.generation_tokens or b.prompt_tokens < a.prompt_tokens for a, b in pairs)


def _with_load(new: seen.Reading, old: seen.Reading | None) -> seen.Reading:
    """A page without gauges does not say that nothing runs. The last load holds, plus what began, less what ended."""
    if new.has_load or old is None:
        return new
    began = (new.first_tokens or 0) - (old.first_tokens or 0)
    ended = (new.finished or 0) - (old.finished or 0)
    return replace(new, running=max(0, old.running + began - ended), waiting=old.waiting, kv_usage=old.kv_usage)


class _RankMeter:
    def __init__(self) -> None:
        self._reading: seen.Reading | None = None
        self._at = self._kv_low = self._kv_high = self._own_tokens = self._own_prompts = 0.0
        self._canary_until = NEVER
        self._canary_prompt = ASSUMED_PROMPT
        self._sent: seen.CanarySent | None = None
        self._shapes = [(0.0, 0), (0.0, 0)]  # prompt and reply, in tokens, of a plain canary and of a question
        self._others_tokens = 0.0

    def count_canary(self, event: seen.CanarySent | seen.CanaryEnded) -> None:
        if isinstance(event, seen.CanarySent):
            self._own_tokens += event.max_tokens
            self._own_prompts += self._canary_prompt
            self._canary_until, self._sent = -NEVER, event
        else:
            size = event.prompt_tokens or self._canary_prompt
            self._own_prompts += size - self._canary_prompt
            self._canary_prompt, self._canary_until = size, event.at

    def read(self, name: str, scrape: seen.Scrape, *, exact: bool) -> Delta:
        new = _with_load(scrape.engines[name], self._reading)
        old, seconds = (self._reading, scrape.at - self._at) if self._reading else (new, 0)
        tokens, prompts = new.generation_tokens - old.generation_tokens, new.prompt_tokens - old.prompt_tokens
        counted = tokens > 0 or prompts > 0 or (bool(new.throughput) and new.throughput != old.throughput)
        usage, rose = new.kv_usage or 0, self._kv_high > self._kv_low
        prefilled = not counted and new.running > 0 and old is not new and usage > self._kv_high
        fell = not counted and rose and usage <= (self._kv_low + self._kv_high) / 2
        if prefilled:
            self._kv_high = usage
        elif counted or not rose or not new.load or (fell and new.load < old.load):
            self._kv_low, self._kv_high, fell = usage, usage, False
        filled = (usage - (old.kv_usage or 0)) * (new.kv_tokens or ASSUMED_KV_TOKENS)
        requests = 1 if new.first_tokens is None else new.first_tokens - (old.first_tokens or 0)
        alike = self._like_canaries(tokens, prompts, requests, new.running)
        own = self._spend(tokens, prompts, scrape.started) if tokens or prompts or not counted else not new.running
        self._reading, self._at = new, scrape.at
        return Delta(
            name, scrape, seconds, old, new, tokens, prompts, filled, counted, own or alike, prefilled, fell, exact
        )

    def _like_canaries(self, tokens: float, prompts: float, requests: float, running: float) -> bool:
        """Another watchdog's canaries have the prompt of ours, to the token, and as short a reply."""
        sent = self._sent
        if sent and self._own_tokens and 0 < requests <= OTHER_CANARIES and tokens <= requests * sent.max_tokens:
            size = float(prompts / requests)
            if size.is_integer() and 0 < size <= LONGEST_TEMPLATE:
                self._shapes[sent.question], self._sent = (size, sent.max_tokens), None
        (plain, plain_reply), (question, answer) = self._shapes
        room = None
        for questions in range(3 if question else 1):
            others, rest = divmod(prompts - questions * question, plain or LONGEST_TEMPLATE**3)
            if not rest and 0 <= others <= OTHER_CANARIES:
                room = self._others_tokens + others * plain_reply + questions * answer - tokens
        self._others_tokens = max(0, room or 0) if running else 0
        return room is not None and room >= 0 and tokens + prompts > 0

    def _spend(self, tokens: float, prompts: float, read_from: float) -> bool:
        """Each token of our canaries is spent once. A chat template makes their prompt unknown, but never long."""
        own = tokens <= self._own_tokens and prompts <= self._own_prompts + (LONGEST_TEMPLATE if tokens else 0)
        more_to_come = self._canary_until > read_from
        self._own_tokens = max(0, self._own_tokens - tokens) * more_to_come
        self._own_prompts = max(0, self._own_prompts - prompts) * more_to_come
        return own
