import os
import shutil

import pytest

from tests.logs import samples as s
from vllm_watchdog.detection import Judge
from vllm_watchdog.logs import Catalogue, LogFollower
from vllm_watchdog.observations import Configured, LogCause, LogFatal, LogReady, LogStart

CRASH = s.crash(50, s.OOM)


class Watched:
    """A target that has only a log."""

    def __init__(self, path):
        self.follower = LogFollower(path, Catalogue.load())
        self.judge = Judge(0, http=False)
        self.judge.observe(Configured(0, {"canary": False}))
        self.now = 0

    def poll(self, after=1):
        self.now += after
        observations = self.follower.poll(self.now)
        for observation in observations:
            self.judge.observe(observation)
        self.verdict = self.judge.assess(self.now).verdict
        return [type(observation) for observation in observations if not isinstance(observation, LogCause)]


def append(path, text, encoding="utf-8"):
    with path.open("ab") as file:
        file.write(text.encode(encoding))


@pytest.fixture
def log(tmp_path):
    return tmp_path / "vllm.log"


@pytest.fixture
def watch():
    watched = []
    yield lambda path: watched.append(Watched(path)) or watched[-1]
    for one in watched:
        one.follower.close()


def test_a_late_file_is_read_from_its_start(log, watch):
    target = watch(log)
    assert target.poll() == [] and "No such file" in target.follower.problem
    append(log, s.recording("startup-failure"))
    assert target.poll() == [LogStart, LogFatal]
    assert (target.verdict.reason, target.follower.problem) == ("startup_failed", "")
    assert "max_model_len" in target.verdict.summary


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_an_old_crash_pages_nobody_and_a_new_one_does(log, watch, encoding):
    append(log, s.access() * 5000 + CRASH, encoding)
    target = watch(log)
    assert target.poll() == [] and target.follower.cause.id == "device_out_of_memory"
    assert "EngineDeadError" in target.follower.tail[-1]
    append(log, s.crash(90, "KeyError: 7"), encoding)
    assert target.poll() == [LogFatal] and target.follower.cause.quote.startswith("KeyError: 7 (at core.py:90")
    append(log, s.start(100) + s.READY, encoding)
    assert target.poll() == [LogStart, LogReady] and target.follower.cause is None


def test_an_error_that_was_outlived_is_not_blamed(log, watch):
    error = s.line(0, "NIXL transfer failure: x", "ERROR")
    append(log, error + s.stats(10, 9, 1) + s.stats(20, 9, 1))
    target = watch(log)
    target.poll()
    assert target.follower.cause is None
    append(log, error)
    target.poll()
    assert target.follower.cause.id == "nixl_transfer_failed"
    append(log, s.stats(40, 9, 1))
    target.poll(20)
    assert target.follower.cause is None


def rename(log):
    append(log, s.start(0))
    log.rename(log.with_suffix(".log.1"))
    append(log, CRASH)


def truncate(log):
    shutil.copy(log, log.with_suffix(".log.1"))
    log.write_text(s.start(0) + CRASH)


@pytest.mark.parametrize("rotate", [rename, truncate])
def test_rotation(log, watch, rotate):
    append(log, s.stats(0, 9, 1))
    target = watch(log)
    target.poll()
    rotate(log)
    assert target.poll() == [LogStart, LogFatal] and target.poll() == []


def test_a_glob_follows_the_newest_file_and_not_a_copy(log, watch):
    append(log, CRASH)
    os.utime(log, (1, 1))
    target = watch(log.with_name("vllm*"))
    target.poll()
    shutil.copy(log, log.with_suffix(".log.1"))
    assert target.poll() == []
    append(log.with_name("vllm-2.log"), s.start(0))
    os.utime(log.with_name("vllm-2.log"), (2**32, 2**32))
    assert target.poll() == [LogStart]


def test_half_a_line_waits_for_its_end(log, watch):
    target = watch(log)
    append(log, s.OOM[:40])
    assert target.poll() == []
    append(log, s.OOM[40:] + "\n")
    assert target.poll() == [LogFatal]


def test_silence_proves_no_hang_but_a_wait_for_a_worker_does(log, watch):
    target = watch(log)
    for text, after, state in [
        (s.stats(0, 30, 2), 1, "healthy"),
        (s.stats(10, 0, 2), 10, "stalled"),
        ("", 600, "stalled"),
        (s.line(0, "No available shared memory broadcast block found in 60 seconds."), 1, "hung"),
        (s.stats(0, 300, 2), 10, "healthy"),
        (s.recording("sigterm-drain"), 10, "sleeping"),
    ]:
        append(log, text)
        assert LogFatal not in target.poll(after) and target.verdict.state == state


def test_a_crawl_is_seen_live(log, watch):
    target = watch(log)
    for _ in range(3):
        append(log, s.v0_stats(0, 0, 1))
        target.poll(120)
    assert target.verdict.reason == "crawling"


def test_the_tail_is_bounded_and_private(log, watch):
    target = watch(log)
    append(log, s.line(0, "y" * 1000) * 300 + s.request(1, "SECRET") + s.line(2, "args: api_key='SECRET'"))
    target.poll()
    tail = target.follower.tail
    assert len(tail) == 200 and max(map(len, tail)) <= 400 and "SECRET" not in "".join(tail)


def test_one_poll_does_bounded_work(log, watch):
    target = watch(log)
    append(log, s.access() * 10000 + CRASH)
    assert [LogFatal in target.poll() for _ in range(2)] == [False, True]


def test_a_pipe_is_reported_and_does_not_block(log, watch):
    os.mkfifo(log)
    target = watch(log)
    assert target.poll() == [] and "not a regular file" in target.follower.problem
