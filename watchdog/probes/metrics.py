"""Picks the few series that matter out of a metrics page, over 100 times faster than parsing all of it."""

import math
import re
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import NamedTuple

from ..observations import Reading, Scrape
from ..redact import clean
from ..servers import Profile, profiles

_NEEDED = ("running", "waiting", "prompt_tokens", "generation_tokens")
_LEVELS = ("kv_usage", "awake")  # whose parts are not added up
MOST_ENGINES = 1024
MOST_SAMPLES = 200 * MOST_ENGINES
TOO_MANY = f"/metrics has more than {MOST_ENGINES:,} ranks, which is the limit; only test requests are used"
_PROCESS_START = re.compile(rb"\nprocess_start_time_seconds ([\d.e+]{1,40})")
_RESPONSE = re.compile(rb"\nhttp_requests_total(\{[^\n]{0,2000}\}) +([^ \n]{1,40})")
_LABEL = re.compile(r'[{,] ?(\w+)="((?:[^"\\]|\\.)*)"')


class Meaning(NamedTuple):
    """Of one series."""

    rank: str | None  # None where it has no label for one
    model: str
    fields: tuple[tuple[str, int], ...]  # each with its place among the series that give it
    fixed: Mapping[str, float]


def names_of(profile: Profile) -> list[str]:
    return sorted({text.partition(" ")[0] for texts in profile.series.values() for text in texts})


@cache
def _samples(profile: Profile, prefix: str) -> re.Pattern[bytes]:
    names = "|".join(names_of(profile))
    return re.compile(rf"\n{prefix}((?:{names})(?:\{{[^\n]{{0,8000}}\}})?) +([^ \n]{{1,40}})".encode())


def meaning(profile: Profile, name: str, labels: dict[str, str]) -> Meaning:
    def takes(text: str) -> bool:
        wanted, _, condition = text.partition(" ")
        label, _, values = condition.partition("=")
        return wanted == name and labels.get(label, "") in values.split("|")

    fields = [(field, place) for field, texts in profile.series.items() for place, t in enumerate(texts) if takes(t)]
    rank = "/".join(filter(None, map(labels.get, profile.ranks)))
    rank = re.sub(r"[^\w./#-]", "_", rank[:80], flags=re.ASCII)
    fixed = _cache_size(labels) if ("cache", 0) in fields else {}
    return Meaning(rank or None, clean(labels.get("model_name", ""), 200), tuple(fields), fixed)


@lru_cache(maxsize=8192)
def _meaning(profile: Profile, head: bytes) -> Meaning:
    return meaning(profile, head.partition(b"{")[0].decode(), labels_of(head))


def author_of(page: bytes) -> Profile | None:
    """The kind of server whose series the page has."""
    page = b"\n" + page
    return next((p for p in profiles().values() for prefix in p.prefixes if _samples(p, prefix).search(page)), None)


def read_page(page: bytes, started: float, at: float, profile: Profile | None = None) -> Scrape:
    profile, page = profile or author_of(page) or profiles()["vllm"], b"\n" + page
    engines: dict[str | None, dict[str, float]] = {}
    places: dict[tuple[str | None, str], int] = {}
    rejections, model = None, ""
    samples = next(filter(lambda each: each.search(page), (_samples(profile, p) for p in profile.prefixes)), None)
    for count, found in enumerate(samples.finditer(page) if samples else ()):
        if len(engines) > MOST_ENGINES or count > MOST_SAMPLES:
            return Scrape(started, at, {}, problem=TOO_MANY)
        (rank, name, fields, fixed), value = _meaning(profile, found[1]), number(found[2])
        for field, place in fields:
            if value is None:
                if field in _NEEDED:
                    series = found[1].partition(b"{")[0].decode()
                    return Scrape(started, at, {}, problem=f"/metrics has no valid number for {series}")
            elif field == "rejections":
                rejections = value + (rejections or 0)
            elif field == "cache":
                engines.setdefault(rank, {}).update(fixed)
            elif place <= (best := places.get((rank, field), 99)):
                row, model, places[rank, field] = engines.setdefault(rank, {}), model or name, place
                row[field] = value + row[field] if place == best and field not in _LEVELS else value
    if len(engines) > MOST_ENGINES:
        return Scrape(started, at, {}, problem=TOO_MANY)
    readings: dict[str, Reading] = {}
    for engine, row in _ranked(engines).items():
        if "generation_tokens" in row:
            row.pop("throughput", None)
        elif "throughput" not in row and not page.endswith(b"\n"):
            return Scrape(started, at, {}, problem="/metrics was cut off")
        if "running" in row or "generation_tokens" in row:
            readings[engine] = Reading(**row)
    start = _PROCESS_START.search(page)
    problem = "/metrics is a web page" if not readings and page[:200].lstrip().startswith(b"<") else ""
    responses = _responses(page) if profile.is_vllm else (None, None)
    return Scrape(started, at, readings, number(start[1]) if start else None, rejections, problem, *responses, model)


def _ranked(engines: dict[str | None, dict[str, float]]) -> dict[str, dict[str, float]]:
    """Where progress is not told by rank, the ranks count as one."""
    shared, ranks = engines.get(None, {}), {rank: row for rank, row in engines.items() if rank}
    if any("generation_tokens" in row for row in ranks.values()) or not shared:
        return ranks
    load = {name: sum(row.get(name, 0) for row in engines.values()) for name in ("running", "waiting") if ranks}
    return {"0": shared | load}


def _responses(page: bytes) -> tuple[float | None, float | None]:
    """Those to POST requests that were not the client's fault, and the server errors among them."""
    last = page.rfind(b"\nhttp_requests_total{")  # they stand together, near the end
    if last < 0:
        return None, None
    counts = {b"2": 0.0, b"5": 0.0}
    for labels, text in _RESPONSE.findall(page, max(0, page.rfind(b"\n#", 0, last)), last + 2100):
        digit = labels.partition(b'status="')[2][:1]
        if digit in counts and b'method="POST"' in labels:
            counts[digit] += number(text) or 0
    return counts[b"2"] + counts[b"5"], counts[b"5"]


def labels_of(text: bytes) -> dict[str, str]:
    return dict(_LABEL.findall(text.decode(errors="replace")))


def number(text: bytes | str) -> float | None:
    try:
        value = float(text)
    except ValueError:
        return None
    return value if math.isfinite(value) and 0 <= value < 1e18 else None


def _cache_size(labels: dict[str, str]) -> dict[str, float]:
    found = {name: number(value) for name, value in labels.items()}
    block = found.get("block_size")
    tokens = found.get("kv_cache_size_tokens") or (block or 0) * (found.get("num_gpu_blocks") or 0)
    return {"kv_tokens": tokens, "block_size": block} if block and tokens else {}
