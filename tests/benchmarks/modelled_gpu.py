"""A GPU that serves a list of requests, step by step, and gives vLLM's readings.

Its steps do not follow the watchdog's formula. A step is bound by memory or by arithmetic, whichever is slower; batches
are padded to CUDA graphs; a mixture reads only the experts that its tokens reach; and all of it is noisy.
"""

import heapq
import math
import random
from collections import deque
from dataclasses import dataclass

from vllm_watchdog.observations import Reading

COUNTERS = ["prompt_tokens", "generation_tokens", "steps", "cached_tokens", "first_tokens", "gaps", "finished"]
SUMS = ["first_token_seconds", "gap_seconds"]


@dataclass(frozen=True)
class Gpu:
    weights: float  # seconds to read them all
    token: float  # of arithmetic for one token
    kv_read: float  # for one token in the KV cache
    pair: float  # of a prefill's attention
    overhead: float
    kv_tokens: int
    chunk: int
    slots: int
    experts: float  # the share of them that one token reaches; 1 for a dense model
    drafts: int  # speculative tokens
    noise: float

    @classmethod
    def drawn(cls, rng):
        """From a small model on a quick GPU to a large one on several slow ones."""

        def between(low, high):
            return math.exp(rng.uniform(math.log(low), math.log(high)))

        weights = between(0.004, 0.04)
        experts = rng.choice([1, 1, 1 / 4, 1 / 16])
        token = weights / between(100, 300) * math.sqrt(experts)
        return cls(
            weights=weights,
            token=token,
            kv_read=weights / between(100_000, 800_000),
            pair=token / between(15_000, 60_000),
            overhead=between(0.001, 0.005),
            kv_tokens=round(between(200_000, 1_500_000)),
            chunk=rng.choice([2048, 8192, 16384]),
            slots=rng.choice([64, 256, 256, 1024]),
            experts=experts,
            drafts=rng.choice([0, 0, 3]),
            noise=rng.uniform(0.03, 0.15),
        )

    def step(self, batch, kv, prefill, pairs):
        graph = 2 ** math.ceil(math.log2(batch)) if 0 < batch <= 16 else 16 * math.ceil(batch / 16)
        tokens = (batch if prefill else graph) * (1 + self.drafts) + prefill
        reached = 0.1 + 0.9 * (1 - (1 - self.experts) ** tokens)
        matrices = math.hypot(self.weights * reached, self.token * tokens)
        without_graph = 2 * self.overhead if prefill else 0
        drafting = 0.08 * self.drafts * self.weights
        return self.overhead + without_graph + drafting + matrices + kv * self.kv_read + pairs * self.pair


@dataclass(slots=True)
class Request:
    at: float
    prompt: int
    reply: int
    cached: int = 0
    done: int = 0


class Engine:
    def __init__(self, gpu, requests, seed):
        self.gpu, self.rng = gpu, random.Random(seed)
        self.arrivals = deque(Request(*request) for request in requests)
        self.now = 0.0
        self.slowdown = 1.0
        self.waiting, self.prefilling = deque(), deque()
        self.decoding = []  # a heap of (the token clock at its end, its tokens by then)
        self.clock = self.kv = self.reserved = 0.0
        self.drift, self.acceptance = 1.0, 0.6
        self.totals = dict.fromkeys(COUNTERS + SUMS, 0.0)
        self.gauges = (0, 0, 0.0)
        self._step = None

    def read(self, at):
        """Runs until then. A step that is under way shows nothing yet."""
        self.drift = 1 + 0.95 * (self.drift - 1) + self.rng.gauss(0, self.gpu.noise / 6)
        self.acceptance = 0.6 + 0.98 * (self.acceptance - 0.6) + self.rng.gauss(0, 0.015)
        while (step := self._step or self._schedule(at)) and self.now + step[0] <= at:
            self._finish(*step)
        running, waiting, usage = self.gauges
        totals = {name: value if name in SUMS else int(value) for name, value in self.totals.items()}
        return Reading(running, waiting, kv_usage=usage, kv_tokens=self.gpu.kv_tokens, block_size=16, **totals)

    def _schedule(self, until):
        gpu = self.gpu
        if not (self.waiting or self.prefilling or self.decoding):
            if not self.arrivals or self.arrivals[0].at > until:
                return None
            self.now = max(self.now, self.arrivals[0].at)
        while self.arrivals and self.arrivals[0].at <= self.now:
            self.waiting.append(self.arrivals.popleft())
        budget, pairs, place = gpu.chunk, 0, 0
        while budget and (place < len(self.prefilling) or self._admit()):
            request = self.prefilling[place]
            tokens = min(budget, request.prompt - request.done)
            pairs += tokens * (request.done + tokens / 2)
            request.done += tokens
            budget -= tokens
            place += 1
        seconds = gpu.step(len(self.decoding), self.kv, gpu.chunk - budget, pairs)
        seconds *= self.slowdown * self.drift * self.rng.lognormvariate(0, gpu.noise)
        self._step = seconds, gpu.chunk - budget
        return self._step

    def _admit(self):
        if not self.waiting or len(self.decoding) + len(self.prefilling) >= self.gpu.slots:
            return False
        request = self.waiting[0]
        if self.reserved + request.prompt + request.reply > self.gpu.kv_tokens:
            return False
        self.reserved += request.prompt + request.reply
        self.kv += request.cached
        request.done = request.cached
        self.prefilling.append(self.waiting.popleft())
        return True

    def _finish(self, seconds, prefill):
        self._step = None
        self.now += seconds
        totals, batch = self.totals, len(self.decoding)
        each = 1 + sum(self.acceptance**n for n in range(1, self.gpu.drafts + 1)) if self.gpu.drafts else 1
        self.clock += each
        self.kv += prefill + batch * each
        totals["gaps"] += batch
        totals["gap_seconds"] += batch * seconds
        totals["generation_tokens"] += batch * each
        output = batch > 0
        while self.prefilling and self.prefilling[0].done >= self.prefilling[0].prompt:
            request, output = self.prefilling.popleft(), True
            totals["prompt_tokens"] += request.prompt
            totals["cached_tokens"] += request.cached
            totals["generation_tokens"] += 1
            totals["first_tokens"] += 1
            totals["first_token_seconds"] += self.now - request.at
            self.kv += 1
            heapq.heappush(self.decoding, (self.clock + request.reply - 1, request.prompt + request.reply))
        while self.decoding and self.decoding[0][0] <= self.clock:
            end, size = heapq.heappop(self.decoding)
            self.kv -= size + self.clock - end
            self.reserved -= size
            totals["finished"] += 1
        totals["steps"] += output
        usage = min(1, max(0, self.kv) / self.gpu.kv_tokens)
        self.gauges = (len(self.decoding) + len(self.prefilling), len(self.waiting), round(usage, 6))
