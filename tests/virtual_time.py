"""An event loop whose clock jumps to the next timer, so that hours of watching take moments."""

import asyncio
import contextlib
import functools
import selectors
from types import SimpleNamespace
from unittest import mock


class _Selector(selectors.DefaultSelector):
    def __init__(self):
        super().__init__()
        self.now = 0.0
        self.children = []

    def select(self, timeout=None):
        self.children = [child for child in self.children if not child.is_closing()]
        if self.children:  # a real process needs real time
            events = super().select(0.005 if timeout != 0 else 0)
            self.now += 0 if events else min(timeout or 0, 0.005)
            return events
        assert timeout is not None, "nothing is left to wait for"
        self.now += timeout
        return super().select(0) if len(self.get_map()) > 1 else []


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        super().__init__(_Selector())

    def time(self):
        return self._selector.now

    def stand_still(self, seconds):
        """Let time pass while nothing runs, as SIGSTOP does."""
        self._selector.now += seconds

    def run_in_executor(self, executor, function, *arguments):
        future = self.create_future()
        try:
            future.set_result(function(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future

    async def subprocess_exec(self, *arguments, **options):
        transport, protocol = await super().subprocess_exec(*arguments, **options)
        self._selector.children.append(transport)
        return transport, protocol


@contextlib.contextmanager
def virtual_runner():
    inline = SimpleNamespace(Thread=lambda target, daemon: SimpleNamespace(start=target))
    # APScheduler's timer goes by the real clock, and would shuffle timers that tie, so that no run repeats.
    calendar = mock.patch("vllm_watchdog.service.service.AsyncIOScheduler")
    with (
        calendar,
        mock.patch("vllm_watchdog.threads.threading", inline),
        asyncio.Runner(loop_factory=VirtualLoop) as runner,
    ):
        yield runner


def run_virtually(coroutine):
    with virtual_runner() as runner:
        return runner.run(coroutine)


def virtual(test):
    @functools.wraps(test)
    def run(*arguments, **options):
        run_virtually(test(*arguments, **options))

    return run
