"""A simulated server: its engines, its users, and the switches that scenarios throw."""

import asyncio
import random
from collections import Counter
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from typing import Any

from .engine import GPU, Engine, Hardware
from .router import Router
from .users import Mishaps, arrive, use


@dataclass
class Simulator:
    kind: str = "vllm"  # or one in others.py
    router: Router | None = None  # with one, it is a gateway and its own engine stays idle
    role: str = ""  # of an SGLang worker that only prefills or only decodes
    ranks: int = 1
    first_rank: int = 0  # above 0 on all but the first node, under hybrid load balancing
    version: tuple[int, ...] = (0, 32, 0)
    hardware: Hardware = GPU
    model: str = "sim"
    adapters: tuple[str, ...] = ()
    failing_adapters: tuple[str, ...] = ()
    hanging_adapters: tuple[str, ...] = ()
    routes: tuple[str, ...] = ("/v1/chat/completions", "/v1/completions")
    api_key: str | None = None
    log_stats: bool = True
    dev_mode: bool = False
    queue_limit: int = 0
    users: int = 0
    arrivals: float = 0  # requests a second from users who do not wait for each other
    mishaps: Mishaps = field(default_factory=Mishaps)
    memory: float = 7e8  # the API server's resident bytes
    seed: int = 0
    bursts: bool = True
    shortest_prompt: int = 100
    longest_prompt: int = 0  # default: the hardware's
    longest_reply: int = 300
    bad_request_share: float = 0
    listening: bool = True
    served_before: bool = True
    reply_delay: float = 0
    first_token_delay: float = 0  # in the API server, as a slow tokenizer or download gives
    error_share: float = 0
    nonsense: bool = False
    thinking: int = 0  # tokens of reasoning before an answer
    endless: bool = False  # replies ignore max_tokens
    loading: bool = False  # on the kinds whose port is open by then
    stale: tuple[float, str] = (-100, "")  # a page that is refreshed on a timer, and when it was
    unhealthy: bool = False  # SGLang's /health has timed out once, which marks it until the next passes
    delivered: tuple[int, int] | None = None  # the first and the later tokens until SGLang's detokenizer froze
    faulted: str = ""  # the status of an engine under fault tolerance
    aims_by_number: bool = False  # as the Rust front end does
    retired: bool = False
    lose_requests: int = 0
    asleep: bool = False
    paused: bool = False
    rejected: int = 0
    started: float = 1_700_000_000
    requests: Counter[tuple[str, str]] = field(default_factory=Counter)
    responses: Counter[tuple[str, int]] = field(default_factory=Counter)  # by route and first digit
    on_listening: Callable[[], None] = lambda: None

    def __post_init__(self) -> None:
        self.responsive = asyncio.Event()
        self.responsive.set()
        self.engines: list[Engine] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._users: list[asyncio.Task[None]] = []
        self._turn = 0
        self._rng = random.Random(self.seed)

    @property
    def engine(self) -> Engine:
        """Return the last rank, which is the one that scenarios break."""
        return self.engines[-1]

    def start(self) -> None:
        self.engines = [Engine(self.hardware) for _ in range(self.ranks)]
        for engine in self.engines:
            engine.stats_need_output = (0, 9, 1) <= self.version <= (0, 10, 1)
            engine.prompt_tokens = engine.computed = 1000 * self.served_before
            engine.generation_tokens = 100 * (self.served_before and "completions" in self.routes[0])
            engine.prefill_steps = int(self.served_before)
            self.spawn(engine.run())
        self.set_users(self.users)
        if self.arrivals:
            self.spawn(arrive(self))

    def stop(self) -> None:
        for task in [*self._tasks, *self._users]:
            task.cancel()
        self._tasks, self._users = set(), []

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    def listen(self, listening: bool) -> None:
        self.listening = listening
        self.on_listening()

    def kill(self) -> None:
        for engine in self.engines:
            engine.die()
        self.stop()
        self.listen(False)

    def restart(self) -> None:
        self.stop()
        self.started += 100
        self.responses.clear()
        self.rejected = 0
        self.memory = Simulator.memory
        self.served_before = self.asleep = self.paused = False
        self.start()
        self.listen(True)

    def rest(self, *, asleep: bool = False, paused: bool = False) -> None:
        self.asleep, self.paused = asleep, paused
        for engine in self.engines:
            engine.freeze() if asleep or paused else engine.thaw()

    def freeze_detokenizer(self) -> None:
        """The scheduler works on, and nothing reaches a client."""
        self.delivered = self.engine.first_tokens, self.engine.later_tokens

    async def deliver(self) -> None:
        await self.responsive.wait()
        while self.delivered:
            await asyncio.sleep(1)

    def pick(self, aim: str | None = None) -> Engine:
        """The rank aimed at, or else the least loaded."""
        if aim and aim.isdigit() and int(aim) < self.ranks and self.version >= (0, 11, 1):
            return self.engines[int(aim)]
        self._turn += 1
        order = [self.engines[(self._turn + step) % self.ranks] for step in range(self.ranks)]
        return min(order, key=lambda engine: len(engine.running) + len(engine.waiting))

    def refuses(self, engine: Engine) -> bool:
        full = 0 < self.queue_limit <= len(engine.waiting) + len(engine.running)
        self.rejected += full
        return full

    async def prepare(self) -> None:
        """What the API server does with a request before the engine gets it."""
        waited = 0
        while waited < self.first_token_delay:
            waited += await asyncio.sleep(1, 1)

    def fails(self, rng: random.Random | None = None) -> int:
        return 500 if self.error_share and (rng or self._rng).random() < self.error_share else 0

    def set_users(self, users: int) -> None:
        self.users = users
        while len(self._users) > users:
            self._users.pop().cancel()
        self.seed += 1
        while len(self._users) < users:
            self._users.append(asyncio.create_task(use(self, len(self._users))))
