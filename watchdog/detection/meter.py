"""The only reader of a scrape. It compares each with the last, so that witnesses hear of changes and not of totals."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from .. import observations as seen
from .canary_tokens import CanaryTokens
from .events import (
    NEVER,
    OUTAGE,
    Balanced,
    Delta,
    Event,
    NewProcess,
    Ranks,
    Reconnected,
    Reply,
    ServerDelta,
    Turn,
    WorkerStatus,
)

BALANCER_MEMORY = 600
HELD_BACK = 60  # SGLang passes on the tokens of a reply that is not streamed only 50 at a time
LONG_PROMPT = 256
# For a server that does not publish its own. It underrates a step's fill, so decoding never passes for a prefill.
ASSUMED_KV_TOKENS = 50_000


class _Totals(NamedTuple):
    responses: float
    server_errors: float
    finished: float
    failed: float


class Meter:
    def __init__(self, *, http: bool) -> None:
        self._http = http
        self._last: seen.Scrape | None = None
        self._usable = False
        self._ranks: dict[str, _RankMeter] = {}
        self._totals: _Totals | None = None
        self._outage: Reconnected | None = None
        self._last_outage: Reconnected | None = None
        self._jumps: tuple[float, ...] = ()
        self._earlier_start: float | None = None
        self._balanced_until = NEVER

    def events(self, observation: seen.Observation) -> Iterator[Event]:
        """What follows from an observation, and then the observation itself, unless it is a scrape."""
        match observation:
            case seen.Scrape():
                yield from self._reconnect(observation.at)
                yield from self._read(observation)
                return
            case seen.Health():
                yield from self._reconnect(observation.at)
            case seen.Rest() if observation.reason:
                self._totals = None  # what it refuses while it rests is no error
                yield from self._reconnect(observation.at)
            case seen.NoAnswer():
                self._no_answer(observation)
            case seen.LogStart() if not self._http:
                self._last = None
                yield self._new_process(observation.at)
            case seen.CanarySent() | seen.CanaryEnded():
                self._rank(observation.engine).canaries.note(observation)
        yield _addressed(observation)

    def _rank(self, name: str) -> "_RankMeter":
        if name not in self._ranks:
            self._ranks[name] = _RankMeter(name, exact=not self._http)
        return self._ranks[name]

    def _no_answer(self, trouble: seen.NoAnswer) -> None:
        since = self._outage.since if self._outage else trouble.started
        self._outage = Reconnected(trouble.at, since, trouble.fault)
        if trouble.fault is seen.Fault.REFUSED:
            self._jumps = ()

    def _reconnect(self, at: float) -> Iterator[Event]:
        if self._outage is None:
            return
        outage = self._last_outage = self._outage._replace(at=at)
        self._outage = None
        if outage.fault is seen.Fault.REFUSED:
            self._totals = None
            if outage.long and not self._usable:  # there are no counters that could show the restart
                yield self._new_process(at)
        yield outage

    def _new_process(self, at: float) -> NewProcess:
        self._ranks.clear()
        self._totals = None
        outage = self._last_outage
        just_back = outage is not None and at - outage.at < OUTAGE
        return NewProcess(at, away=outage.at - outage.since if outage and just_back else 0)

    def _read(self, scrape: seen.Scrape) -> Iterator[Event]:
        last = self._last
        if last and _counters_jumped(last, scrape):
            yield self._explain_jump(last, scrape)
        if scrape.engines or not last or not last.engines:
            self._last = scrape
        balanced = scrape.at < self._balanced_until
        self._usable = bool(scrape.engines) and not balanced
        shows_process = bool(scrape.process_start) or any(r.generation_tokens for r in scrape.engines.values())
        yield Reply(
            scrape.started,
            scrape.at,
            has_engines=bool(scrape.engines),
            usable=self._usable,
            shows_process=shows_process,
            problem=scrape.problem,
            model=scrape.model,
            open_files=None if balanced else scrape.open_files,
            memory=None if balanced else scrape.memory,
        )
        if self._usable or (scrape.responses is not None and not balanced):
            yield self._server_delta(scrape)
        if self._usable:
            yield from self._rank_deltas(scrape)

    def _explain_jump(self, old: seen.Scrape, new: seen.Scrape) -> NewProcess | Balanced:
        """No engine restarts thrice in two minutes without refusing a connection, or gets an old start time back."""
        self._jumps = (*self._jumps[-2:], new.at)
        repeated = len(self._jumps) == 3 and new.at - self._jumps[0] < 120
        returned = new.process_start not in (None, old.process_start) and new.process_start == self._earlier_start
        self._earlier_start = old.process_start
        if not self._http or not (repeated or returned or new.at < self._balanced_until):
            return self._new_process(new.at)
        self._balanced_until = new.at + BALANCER_MEMORY
        self._ranks.clear()
        self._totals = None
        return Balanced(self._balanced_until)

    def _server_delta(self, scrape: seen.Scrape) -> ServerDelta:
        refused = scrape.rejections or 0
        finished = failed = waiting = 0.0
        for reading in scrape.engines.values():
            finished += reading.finished or 0
            failed += reading.failed or 0
            waiting += reading.waiting
        new = _Totals((scrape.responses or 0) - refused, (scrape.server_errors or 0) - refused, finished, failed)
        old = self._totals or new
        self._totals = new
        return ServerDelta(
            scrape.at,
            new.responses - old.responses,
            new.server_errors - old.server_errors,
            new.finished - old.finished,
            new.failed - old.failed,
            queued=waiting > 0,
            ever_failed=new.server_errors > 0 or new.failed > 0,
        )

    def _rank_deltas(self, scrape: seen.Scrape) -> Iterator[Ranks | Delta]:
        if self._ranks.keys() != scrape.engines.keys() or not all(rank.has_read for rank in self._ranks.values()):
            self._ranks = {name: self._rank(name) for name in scrape.engines}
            yield Ranks(tuple(scrape.engines))
        for rank in self._ranks.values():
            yield rank.read(scrape)


def _addressed(observation: seen.Observation) -> Event:
    """What is about one model or one worker is kept from the witnesses of the server itself."""
    match observation:
        case seen.CanarySent(turn=True) | seen.CanaryEnded(turn=True):
            return Turn(observation)
        case seen.PodStatus() if observation.worker:
            return WorkerStatus(observation)
    return observation


def _counters_jumped(old: seen.Scrape, new: seen.Scrape) -> bool:
    if old.process_start and new.process_start and abs(old.process_start - new.process_start) > 2:
        return True
    if not new.engines:
        return new.responses is not None and new.responses < (old.responses or 0)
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
    __slots__ = ("_at", "_exact", "_kv_high", "_kv_low", "_name", "_reading", "_rejections", "_undelivered", "canaries")

    def __init__(self, name: str, *, exact: bool) -> None:
        self._name = name
        self._exact = exact
        self._reading: seen.Reading | None = None
        self._at = 0.0
        self._rejections = 0.0
        self._undelivered = 0.0  # tokens made since any was delivered
        # The KV cache's usage when a counter last moved, and the highest that it has been since.
        self._kv_low = 0.0
        self._kv_high = 0.0
        self.canaries = CanaryTokens()

    @property
    def has_read(self) -> bool:
        return self._reading is not None

    def read(self, scrape: seen.Scrape) -> Delta:
        new = _with_load(scrape.engines[self._name], self._reading)
        old = self._reading or new
        seconds = scrape.at - self._at if self._reading else 0
        tokens = new.generation_tokens - old.generation_tokens
        prompts = new.prompt_tokens - old.prompt_tokens
        filled = ((new.kv_usage or 0) - (old.kv_usage or 0)) * (new.kv_tokens or ASSUMED_KV_TOKENS)
        only_throughput = not tokens and not prompts and bool(new.throughput) and new.throughput != old.throughput
        counted = tokens > 0 or prompts > 0 or only_throughput
        prefilled, undone = self._follow_kv_cache(old, new, counted=counted)
        if self._is_undelivered(old, new, tokens, prompts):
            counted = prefilled = False

        requests = 1 if new.first_tokens is None else new.first_tokens - (old.first_tokens or 0)
        own = self.canaries.look_alike(tokens, prompts, requests, new.running)
        own |= not new.running if only_throughput else self.canaries.spend(tokens, prompts, scrape.started)
        rejected = self._reading is not None and (scrape.rejections or 0) > self._rejections

        self._reading = new
        self._at = scrape.at
        self._rejections = scrape.rejections or 0
        return Delta(
            self._name,
            scrape.started,
            scrape.at,
            seconds,
            old,
            new,
            len(scrape.engines),
            tokens,
            prompts,
            filled,
            counted,
            own,
            prefilled,
            undone,
            rejected,
            self._exact,
        )

    def _is_undelivered(self, old: seen.Reading, new: seen.Reading, tokens: float, prompts: float) -> bool:
        """Whether the scheduler's work goes nowhere, as behind a frozen detokenizer. That is no progress."""
        if new.delivered is None or new.delivered != old.delivered:
            self._undelivered = 0
            return False
        self._undelivered += tokens
        reads_a_long_prompt = prompts >= LONG_PROMPT and not tokens
        return self._undelivered > HELD_BACK * new.running and not reads_a_long_prompt

    def _follow_kv_cache(self, old: seen.Reading, new: seen.Reading, *, counted: bool) -> tuple[bool, bool]:
        """Returns a delta's `prefilled` and `undone`."""
        usage = new.kv_usage or 0
        if not counted and new.running > 0 and self._reading is not None and usage > self._kv_high:
            self._kv_high = usage
            return True, False
        rose = self._kv_high > self._kv_low
        fell_back = usage <= (self._kv_low + self._kv_high) / 2
        request_left = fell_back and new.load < old.load
        if counted or not rose or not new.load or request_left:
            self._kv_low = self._kv_high = usage
            return False, False
        return False, fell_back
