"""One engine core. As in vLLM V1, gauges change only when a step ends and a prompt counts at its first token."""

import asyncio
import math
from collections import Counter
from dataclasses import dataclass, field

WORDS = (" four", ",", " five", ",", " six", " and", " seven", ".")


@dataclass(frozen=True)
class Hardware:
    step_seconds: float  # of one request decoding
    doubling_batch: float  # the number of requests that doubles that
    prompt_speed: float  # tokens a second
    doubling_context: float  # the length of prompt that halves that
    kv_tokens: int
    block: int
    longest_prompt: int  # that users send it


GPU = Hardware(0.05, 64, 20_000, 40_000, 400_000, 16, 30_000)
CPU = Hardware(0.05, 16, 200, 12_000, 23_296, 128, 100)


def _now() -> float:
    return asyncio.get_running_loop().time()


@dataclass(eq=False)
class Job:
    prompt: int
    max_tokens: int
    held: bool = False  # waits for something that never comes, as for a KV transfer
    words: tuple[str, ...] = WORDS
    endless: bool = False
    computed: int = 0
    generated: int = 0
    output: asyncio.Queue[str | None] | None = None
    done: asyncio.Event = field(default_factory=asyncio.Event)
    waits_since: float = field(default_factory=_now)


class Engine:
    def __init__(self, hardware: Hardware = GPU) -> None:
        self.hardware = hardware
        self.step_seconds = hardware.step_seconds
        self.kv_tokens = hardware.kv_tokens
        self.slowdown = 1.0
        self.prefill_seconds: list[float] = []  # for the next full chunks; the last one repeats
        self.stride = 0.0  # plain decode steps are taken together for up to this long, to simulate faster
        self.chunk = 2048
        self.slots = 32
        self.garbage: str | None = None
        self.sound_opening = self.blank_opening = 0
        self.stats_need_output = False  # as in 0.9.1 to 0.10.1
        self.preempts = False  # every prompt is thrown away as soon as it is read
        self.admits = True
        self.leaked = 0.0  # tokens of the KV cache that belong to no request
        self.deferred = 0  # a gauge, as of the last step
        self.counted: Counter[str] = Counter()  # by series
        self.draft_acceptance: float | None = None
        self.running: list[Job] = []
        self.waiting: list[Job] = []
        self.gauges = (0, 0, 0.0)
        self.prompt_tokens = self.generation_tokens = self.steps = self.preemptions = 0
        self.computed = self.prefill_steps = 0
        self.first_tokens = self.later_tokens = self.finished = self.failed = 0
        self.first_token_seconds = self.later_token_seconds = 0.0
        self.step_began = 0.0
        self.step_length = 0.0
        self.dead = False
        self._unfrozen = asyncio.Event()
        self._unfrozen.set()
        self._work = asyncio.Event()

    @property
    def frozen(self) -> bool:
        return not self._unfrozen.is_set()

    def freeze(self) -> None:
        self._unfrozen.clear()

    def thaw(self) -> None:
        if not self.dead:
            self._unfrozen.set()

    async def until_thawed(self) -> None:
        await self._unfrozen.wait()

    def submit(self, job: Job) -> Job:
        self.waiting.append(job)
        self._work.set()
        return job

    def abort(self, job: Job) -> None:
        for jobs in (self.running, self.waiting):
            if job in jobs:
                jobs.remove(job)
                self._work.set()

    def release(self, *jobs: Job) -> None:
        """Let these requests start and end as usual. Without any, that goes for all."""
        self.admits |= not jobs
        for job in jobs or (*self.waiting, *self.running):
            job.held = job.endless = False
        self._work.set()

    def die(self) -> None:
        self.dead = True
        self.freeze()
        for job in self.running + self.waiting:
            if job.output:
                job.output.put_nowait(None)

    async def run(self) -> None:
        while True:
            await self._work.wait()
            await self._unfrozen.wait()
            shares = self._schedule()
            waiting = len(self.waiting)  # what comes during a step is not taken in until the next
            seconds, steps = self._step_length(shares) if shares else 0, 1
            if seconds and not any(job.output or tokens for job, tokens in shares.items()):
                steps = max(1, min(int(self.stride / seconds), *(job.max_tokens - job.generated for job in shares)))
            self.step_began, self.step_length = _now(), seconds * steps
            await asyncio.sleep(self.step_length)
            await self._unfrozen.wait()
            self._finish_steps(shares, steps, waiting)
            if not self.running and waiting == len(self.waiting) and self._none_can_start():
                self._work.clear()

    def _none_can_start(self) -> bool:
        return not self.admits or all(job.held for job in self.waiting)

    def _schedule(self) -> dict[Job, int]:
        """How much of each request's prompt the next step reads. A full KV cache sends the newest back to wait."""
        full = False
        while len(self.running) > 1 and self._used() > self.kv_tokens:
            self.waiting.insert(0, self.running.pop())
            self.waiting[0].computed, self.preemptions, full = 0, self.preemptions + 1, True
        shares, budget = {}, self.chunk
        queue = [] if full or not self.admits else [job for job in self.waiting if not job.held]
        for job in [*self.running, *queue[: max(0, self.slots - len(self.running))]]:
            if job in queue:
                if not budget or (self.running and self._used() + job.prompt + job.generated > self.kv_tokens):
                    break
                self.waiting.remove(job)
                self.running.append(job)
            shares[job] = min(budget, job.prompt - job.computed)
            budget -= shares[job]
        return shares

    def _used(self) -> int:
        block = self.hardware.block
        return int(self.leaked) + block * sum(math.ceil((job.computed + job.generated) / block) for job in self.running)

    def _step_length(self, shares: dict[Job, int]) -> float:
        if sum(shares.values()) >= self.chunk / 4 and self.prefill_seconds:
            return self.prefill_seconds.pop(0) if len(self.prefill_seconds) > 1 else self.prefill_seconds[0]
        card = self.hardware
        decoding = self.step_seconds * (1 + (len(shares) - 1) / card.doubling_batch + self.gauges[2] / 2)
        reading = sum(tokens * (1 + job.computed / card.doubling_context) for job, tokens in shares.items())
        return (decoding + reading / card.prompt_speed) * self.slowdown

    def _finish_steps(self, shares: dict[Job, int], steps: int, waiting: int) -> None:
        output = False
        for job in [job for job in self.running if job in shares]:
            job.computed += shares[job]
            if job.computed < job.prompt:
                continue
            if self.preempts:
                job.computed, self.preemptions = 0, self.preemptions + 1
                continue
            output = True
            self._emit(job, steps)
        self.steps += output * steps
        self.computed, self.prefill_steps = self.computed + sum(shares.values()), self.prefill_steps + (not output)
        if output or not self.stats_need_output:
            self.gauges = (len(self.running), waiting, min(1.0, self._used() / self.kv_tokens))
            self.deferred = min(waiting, sum(job.held for job in self.waiting))

    def _emit(self, job: Job, tokens: int) -> None:
        now = _now()
        waited, job.waits_since = now - job.waits_since, now
        if job.generated:
            self.later_tokens, self.later_token_seconds = self.later_tokens + tokens, self.later_token_seconds + waited
        else:
            self.first_tokens, self.first_token_seconds = self.first_tokens + 1, self.first_token_seconds + waited
            self.prompt_tokens += job.prompt
        if job.max_tokens:
            if job.output:
                word = "" if job.generated < self.blank_opening else job.words[job.generated % len(job.words)]
                sound = self.garbage is None or job.generated < self.sound_opening
                job.output.put_nowait(word if sound else self.garbage)
            job.generated += tokens
            self.generation_tokens += tokens
            if self.draft_acceptance is not None:
                self.counted["spec_decode_num_draft_tokens_total"] += 10 * tokens
                self.counted["spec_decode_num_accepted_tokens_total"] += round(10 * tokens * self.draft_acceptance)
        job.max_tokens += tokens * job.endless
        if job.generated == job.max_tokens:
            self.running.remove(job)
            self.finished += 1
            job.done.set()
