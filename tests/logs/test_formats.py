import bz2
import gzip
import json
import lzma
import re
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.logs import samples as s
from vllm_watchdog.diagnosis.conclusion import conclude
from vllm_watchdog.diagnosis.replay import Replay
from vllm_watchdog.logs import Catalogue

ISO = "2025-05-06T03:00:00.123456789Z"
LOGS = {
    "first request": s.first_request_crash(),
    "crawl": s.long_crawl(),
    "wheel": s.uncaught("ImportError: /srv/vllm/_C.abi3.so: undefined symbol: _ZN3c10"),
    "unknown": s.start(0) + s.READY + s.crash(9, "IndexError: list index out of range"),
    **{name: s.recording(name) for name in ("kill-worker", "startup-failure", "sigterm-drain", "stop-engine-load")},
}
quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)


def each(change):
    return lambda log: "".join(f"{change(line)}\n" for line in log.splitlines())


def pieces(line, size):
    return [line[start : start + size] for start in range(0, len(line), size)] or [""]


def cri(line):
    *parts, last = pieces(line, 70)
    return "".join(f"{ISO} stdout P {part}\n" for part in parts) + f"{ISO} stdout F {last}"


def docker(line):
    return "\n".join(json.dumps({"log": part, "stream": "stdout", "time": ISO}) for part in pieces(line + "\n", 16384))


def own_json(line):
    found = re.search(r"([A-Z]+) (\d\d-\d\d \S+) \[(\S+):(\d+)\] (.*)", line)
    names = ("levelname", "asctime", "filename", "lineno", "message")
    return json.dumps(dict(zip(names, found.groups(), strict=True))) if found else line


FORMS = {
    "djl": each(lambda line: f"  | {ISO} | [INFO ] PyProcess - W-77-model-stdout: {line}"),
    "ray": each(lambda line: f"\x1b[36m(ServeReplica:llm:App pid=9, ip=192.0.2.4)\x1b[0m {line}"),
    "compose": each(lambda line: f"vllm-1  | {ISO} {line}"),
    "journald": each(lambda line: f"May  6 03:00:00 gpu-7 vllm[812]: {line}"),
    "kubectl": each(lambda line: f"[pod/vllm-0/server] {line}"),
    "cri": each(cri),
    "docker": each(docker),
    "json": each(own_json),
    "json in docker": each(lambda line: docker(own_json(line))),
    "colours": each(lambda line: re.sub("^(INFO|ERROR)", "\x1b[32m\\1\x1b[0m", line)),
    "quoted": each(lambda line: f"> {line}"),
    "crlf": lambda log: log.replace("\n", "\r\n"),
    "cr": lambda log: log.replace("\n", "\r"),
    "glued": lambda log: " ".join(log.split()),
    "glued quotation": lambda log: "> " + " ".join(log.replace("\n", " > ").split()),
    "bom": lambda log: log.encode("utf-8-sig"),
    "utf-16": lambda log: log.encode("utf-16"),
    "utf-16 unmarked": lambda log: log.encode("utf-16-be"),
    "gbk": lambda log: log.encode("gbk", "replace"),
    "gzip": lambda log: gzip.compress(log.encode()),
    "bzip2": lambda log: bz2.compress(log.encode()),
    "xz": lambda log: lzma.compress(log.encode(), preset=0),
}


def gist(report):
    return report.state, report.reason, report.recovered, report.cause and report.cause.id


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_like_the_clean_log(form):
    for name, log in LOGS.items():
        clean, found = s.read(log), s.read(FORMS[form](log))
        assert gist(found) == gist(clean), name
        assert not clean.cause or " ".join(clean.cause.quote.split())[:60] in found.cause.quote, name


def test_gbk_text_is_quoted_as_written():
    assert "找不到文件" in s.read(s.crash(0, "OSError: 找不到文件").encode("gbk")).cause.quote


def test_a_cut_off_archive_is_read_as_far_as_it_goes():
    report = s.read(gzip.compress(LOGS["kill-worker"].encode())[:-200])
    assert report.state == "dead" and "cut off" in report.findings[-1]


def test_a_prompt_that_a_collector_broke_is_still_a_prompt():
    log = s.request(0, f"one two {s.OOM} three").replace("two ", "two\n")
    assert s.read(s.stats(0, 5, 1) + log).state == "healthy"


@pytest.mark.parametrize("opening", ["", '{"log": "', "Received request a: prompt: '"])
def test_an_endless_line_takes_bounded_memory(opening):
    replay = Replay(Catalogue.load())
    tracemalloc.start()
    replay.feed(opening.encode())
    for _ in range(24):
        replay.feed(b"x" * (1 << 18))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    replay.feed(("\n" + s.crash(0, s.OOM)).encode())
    replay.finish()
    assert peak < 4 << 20 and conclude(replay).cause.id == "device_out_of_memory"


@quick
@given(st.sampled_from(["utf-8", "utf-16"]), st.lists(st.integers(1, 3000), min_size=1, max_size=8))
def test_the_size_of_reads_does_not_matter(encoding, sizes):
    data, replay = LOGS["first request"].encode(encoding), Replay(Catalogue.load())
    for size in sizes:
        replay.feed(data[:size])
        data = data[size:]
    replay.feed(data)
    replay.finish()
    assert conclude(replay) == s.read(LOGS["first request"])


FRAGMENTS = [
    *dict.fromkeys((LOGS["first request"] + LOGS["wheel"] + s.recording("sleep")).splitlines(keepends=True)[:90]),
    *(s.stats(at, rate, 2, engine=at % 3) for at in (0, 10, 500, 9000000) for rate in (0, 0.1, 80)),
    *(s.v0_stats(at, 0, 1) for at in (0, 130, 260)),
    *('{"log": ', '{"message": 1}', '{"message": "a", "level": "ERROR"}', f"{ISO} stdout P ", "ERROR 99-99 99:99:99 "),
    *("\n", "\r", " > ", "'", "\\", "\x1b[", "Dec 99 00:00:00 "),
]


@settings(quick, max_examples=250)
@given(st.lists(st.sampled_from(FRAGMENTS).map(str.encode) | st.binary(max_size=12), max_size=40))
def test_any_input_gives_a_printable_report(parts):
    data = b"".join(parts)
    report = s.read(b"\n" + data if data[:2] in (b"PK", b"(\xb5") else data)
    json.dumps(report.as_json())
    assert all("\x1b" not in text for text in [report.summary, *report.findings])
