"""One engine's days on the virtual clock: harmless events that overlap freely, and faults dropped among them."""

import asyncio
import contextlib
import random
from collections import Counter
from dataclasses import dataclass, field, replace

from tests.rig import Rig, now
from vllm_watchdog.simulator import Simulator
from vllm_watchdog.simulator.engine import CPU, GPU, Job

STILLEST = 27  # a step with a compile in it; the docs say that one freeze of over 30 s pages
UNMET = 60  # a fault that no user runs into waits for the next canary, which an unused engine gets once a minute
EXPECT = {"expect": {"prompt": "What is 2+2?", "pattern": "4|four"}}
CPU_WITH_PROMPTS = replace(CPU, step_seconds=0.2, longest_prompt=3000)


@dataclass
class Tally:
    seconds: float = 0
    events: Counter = field(default_factory=Counter)
    caught: dict = field(default_factory=dict)  # for each fault, its times to the alert
    wrong: list = field(default_factory=list)


class Day:
    def __init__(self, seed):
        self.seed, self.rng = seed, random.Random(seed)
        rng = self.rng
        self.sim = Simulator(
            ranks=rng.choice([1, 1, 1, 2]),
            version=rng.choice([(0, 24, 0), (0, 32, 0), (0, 35, 0)]),
            hardware=rng.choice([GPU, GPU, GPU, CPU_WITH_PROMPTS]),
            dev_mode=True,
            seed=seed,
        )
        self.asks = rng.random() < 0.4
        self.rig = Rig(
            self.sim,
            target={"interval": rng.choice([2, 2, 5]), "flapping_resolve_after": 30} | (EXPECT if self.asks else {}),
        )
        self.tally, self.story = Tally(), []
        self._holds, self._tasks = Counter(), []

    # Harmless events

    @contextlib.contextmanager
    def _holding(self, engines):
        """Frozen for as long as any event holds them."""
        self._holds.update(engines)
        for engine in engines:
            engine.freeze()
        try:
            yield
        finally:
            self._holds.subtract(engines)
            for engine in engines:
                if not self._holds[engine]:
                    engine.thaw()

    async def load(self, rng):
        self.sim.set_users(rng.choice([0, 0, 0, 1, 3, 6, 20, 60] if self.sim.hardware is GPU else [0, 0, 1, 3]))

    async def long_prompts(self, rng):
        engine, longest = rng.choice(self.sim.engines), 120_000 if self.sim.hardware is GPU else 7000
        for _ in range(rng.randint(1, 3)):
            engine.submit(Job(rng.randint(longest // 3, longest), 20))

    async def compile(self, rng):
        engine = rng.choice(self.sim.engines)
        await engine.until_thawed()
        # On a CPU the step after it may be a prefill's, and leaves no trace until it ends.
        longest = STILLEST - (1 if self.sim.hardware is GPU else 18)
        with self._holding([engine]):
            await asyncio.sleep(rng.uniform(3, min(25, longest)))
        await asyncio.sleep(20)

    async def rest(self, rng):
        with self._holding(self.sim.engines):
            setattr(self.sim, kind := rng.choice(["asleep", "paused"]), True)
            await asyncio.sleep(rng.uniform(1, 120))
            setattr(self.sim, kind, False)
        await asyncio.sleep(15)

    async def slow_replies(self, rng):
        self.sim.reply_delay = rng.uniform(1, 40)
        await asyncio.sleep(rng.uniform(5, 100))
        self.sim.reply_delay = 0
        await asyncio.sleep(40)

    async def lost_canary(self, rng):
        self.sim.lose_requests = 1
        while self.sim.lose_requests:
            await asyncio.sleep(5)
        await asyncio.sleep(30)

    async def network_blip(self, rng):
        self.sim.listen(False)
        await asyncio.sleep(rng.uniform(0.5, 5))
        self.sim.listen(True)
        await asyncio.sleep(45)

    async def watchdog_frozen(self, rng):
        asyncio.get_running_loop().stand_still(rng.uniform(1, 5))

    async def blip(self, rng):
        """Half a minute of slow steps, of errors or of wrong answers is nothing to be woken for."""
        if self.sim.hardware is GPU and rng.random() < 0.5:
            (engine := rng.choice(self.sim.engines)).slowdown = rng.uniform(2, 10)
            await asyncio.sleep(rng.uniform(5, 30))
            engine.slowdown = 1
        else:
            self.sim.error_share = rng.uniform(0.1, 0.6)
            await asyncio.sleep(rng.uniform(1, 20))
            self.sim.error_share = 0
        await asyncio.sleep(130)

    async def other_traffic(self, rng):
        self.sim.bad_request_share = rng.choice([0, 0, 0.5])
        self.sim.longest_reply = rng.choice([20, 300, 300, 1000])
        self.sim.queue_limit = rng.choice([0, 0, 0, 40]) if self.sim.version >= (0, 32) else 0

    HARMLESS = (
        blip,
        other_traffic,
        load,
        long_prompts,
        compile,
        rest,
        slow_replies,
        lost_canary,
        network_blip,
        watchdog_frozen,
    )
    # The deadlines count from the end of these, as the docs say.
    HIDING = (blip, rest, slow_replies, network_blip, watchdog_frozen, compile)

    async def _repeat(self, event, spacing):
        rng = random.Random(f"{self.seed} {event.__name__}")
        while True:
            await asyncio.sleep(rng.expovariate(1 / spacing))
            if not (self._in_fault and (event in self.HIDING or event.__name__ in self._spared)):
                self._note(event.__name__)
                self._hiding += event in self.HIDING
                await event(self, rng)
                self._hiding -= event in self.HIDING

    # Faults: what begins it, what ends it, and its deadline

    def _faults(self):
        sim, engine = self.sim, self.rng.choice(self.sim.engines)

        def tune(**values):
            return lambda: vars(engine).update(values)

        def restart():
            sim.restart()
            self._tune()

        def switch(**values):
            return lambda: vars(sim).update(values)

        patience = 0 if sim.hardware is GPU else 18  # a hang in a slow prefill is paged later by its step
        flowing = {
            "very slow": (tune(slowdown=self.rng.uniform(30, 60)), tune(slowdown=1), 100),
            "erroring": (switch(error_share=self.rng.uniform(0.5, 0.9)), switch(error_share=0), 100),
        } | ({"nonsense": (switch(nonsense=True), switch(nonsense=False), None)} if self.asks else {})
        return (flowing if sim.hardware is GPU else {}) | {
            "hang": (engine.freeze, engine.thaw, 40 + patience),
            "silence": (sim.responsive.clear, sim.responsive.set, 70),
            "crash": (sim.kill, restart, 20),
            "engine death": (engine.die, restart, 20),
            "garbage": (tune(garbage="!"), tune(garbage=None), None),
            "crawl": (tune(step_seconds=self.rng.uniform(6, 25)), tune(step_seconds=engine.step_seconds), 100),
        }

    async def _fault(self):
        name, (begin, end, deadline) = self.rng.choice(list(self._faults().items()))
        self._in_fault, self._spared = (
            True,
            ("long_prompts", "load", "other_traffic", "lost_canary") if deadline in (None, 100) else (),
        )
        while self._hiding:
            assert not [task.exception() for task in self._tasks if task.done()]
            await asyncio.sleep(1)
        if deadline is None:  # only a canary that gets through the queue can see it
            self.sim.set_users(min(self.sim.users, 3 if self.sim.hardware is GPU else 0))
            while any(engine.waiting or engine.step_length > 2 for engine in self.sim.engines):
                await asyncio.sleep(1)
            self.sim.lose_requests, deadline = 0, 100
        elif name == "crawl" and self.sim.hardware is not GPU:  # where prompts take as long, they explain it
            self.sim.set_users(0)
            while any(engine.running for engine in self.sim.engines):
                await asyncio.sleep(1)
        self._expect_no_page()
        self._note(name)
        began = now()
        begin()
        if not self.sim.users and name == "hang" and self.rng.random() < 0.5:
            self.sim.set_users(1)
        elif not self.sim.users and name not in ("crash", "silence"):
            deadline += UNMET
        while not self._pages() and now() - began < deadline:
            await asyncio.sleep(1)
            if name in ("very slow", "crawl"):  # these show in tokens, and a lone prompt gives none
                deadline += any(e.running and not any(job.generated for job in e.running) for e in self.sim.engines)
        if self._pages() and (took := self._pages()[0].at - began) <= deadline:
            self.tally.caught.setdefault(name, []).append(took)
        else:
            self._complain(f"{name} was not paged in {deadline} s; it reads {self.rig.watch.verdict.summary}")
        end()
        self._in_fault, ended = False, now()
        await asyncio.sleep(60)
        while any(incident.severity == "critical" for incident in self.rig.service.book.open.values()):
            await asyncio.sleep(5)
            if now() - ended > 1200:
                self._complain(f"{name} never resolved")
                break
        self.rig.pager.got.clear()
        self.rig.pager.tried.clear()

    def _pages(self):
        return self.rig.pager.alerts()

    def _expect_no_page(self):
        for page in self._pages():
            self._complain(f"false page at {page.at:.0f}: {page.annotations['summary']}", page.at)
        for alert in self.rig.pager.alerts(severity="warning"):
            self.tally.events[f"warning: {alert.annotations['reason']}"] += 1
        self.rig.pager.got.clear()

    def _note(self, name):
        self.tally.events[name] += 1
        self.story.append((round(now()), name, self.sim.users))

    def _complain(self, text, at=None):
        before = [event for event in self.story if event[0] <= (at or now())][-6:]
        card = "GPU" if self.sim.hardware is GPU else "CPU"
        self.tally.wrong.append(
            f"seed {self.seed} ({card}, {self.sim.ranks}, {self.sim.version}): {text} After {before}"
        )

    def _tune(self):
        for engine in self.sim.engines:
            engine.stride, engine.slots = 0.7, 32 if self.sim.hardware is GPU else 8

    async def live(self, seconds, spacing):
        """Each kind of harmless event comes about every `spacing` seconds, and a fault every five times that."""
        self._in_fault, self._hiding, self._spared = False, 0, ()
        async with self.rig:
            self._tune()
            await asyncio.sleep(10)
            self._tasks = tasks = [asyncio.create_task(self._repeat(event, spacing)) for event in self.HARMLESS]
            while now() < seconds:
                await asyncio.sleep(self.rng.uniform(2, 8) * spacing)
                await self._fault()
            assert not [task.exception() for task in tasks if task.done()]
            for task in tasks:
                task.cancel()
        self.tally.seconds = now()
        return self.tally
