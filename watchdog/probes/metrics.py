"""Picks the few series that matter out of a metrics page, over 100 times faster than parsing all of it."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from typing import NamedTuple

from ..observations import Reading, Scrape
from ..redact import clean
from ..servers import Profile, profiles
from ..text import alternatives

_NEEDED = ("running", "waiting", "prompt_tokens", "generation_tokens")
_PROGRESS = {"generation_tokens", "throughput"}
_LEVELS = ("kv_usage", "awake", "kv_tokens")  # whose parts are not added up
MOST_ENGINES = 1024
MOST_SAMPLES = 200 * MOST_ENGINES
_LARGEST, _LARGEST_KNOWN = 1e18, 2**17
TOO_MANY = f"/metrics has more than {MOST_ENGINES:,} ranks, which is the limit; only test requests are used"
_PROCESS_START = re.compile(rb"\nprocess_start_time_seconds ([\d.e+]{1,40})")
_OPEN_FILES = re.compile(rb"\nprocess_open_fds ([\d.e+]{1,40})")
_MEMORY = re.compile(rb"\nprocess_resident_memory_bytes ([\d.e+]{1,40})")
_RESPONSE = re.compile(rb"\nhttp_requests_total(\{[^\n]{0,2000}\}) +([^ \n]{1,40})")
_LABEL = re.compile(r'[{,] ?(\w+)="((?:[^"\\]|\\.)*)"')


class Meaning(NamedTuple):
    """What one series of a metrics page means."""

    rank: str | None  # None where it has no label for one
    model: str
    fields: tuple[tuple[str, int], ...]  # each with its place among the series that give it
    fixed: Mapping[str, float]


def names_of(profile: Profile) -> list[str]:
    parts = (part for texts in profile.all_series.values() for text in texts for part in text.split(" + "))
    return sorted({part.partition(" ")[0] for part in parts})


@cache
def _samples(profile: Profile, prefix: str) -> re.Pattern[bytes]:
    names = alternatives(names_of(profile))
    return re.compile(rf"\n{prefix}({names}(?:\{{[^\n]{{0,8000}}\}})?) +([^ \n]{{1,40}})".encode())


def meaning(profile: Profile, name: str, labels: dict[str, str]) -> Meaning:
    def takes(text: str) -> bool:
        wanted, _, condition = text.partition(" ")
        label, _, values = condition.partition("=")
        return wanted == name and labels.get(label, "") in values.split("|")

    fields = [
        (field, place)
        for field, texts in profile.all_series.items()
        for place, text in enumerate(texts)
        if any(map(takes, text.split(" + ")))
    ]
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


class _Layout(NamedTuple):
    """Where a page's samples go. Pages of one kind of server differ only in their values."""

    model: str
    fixed: dict[str | None, dict[str, float]]  # by rank
    parts: list[tuple[str | None, str, int, list[int]]]  # a rank's field, its sample, and any to add to that
    rejections: list[int]


def _lay_out(profile: Profile, heads: Sequence[bytes]) -> _Layout | None:
    """Work out which line of a page holds which reading. Return None for a page with too many ranks."""
    model, rejections = "", []
    ranks: dict[str | None, dict[str, float]] = {}
    best: dict[tuple[str | None, str], tuple[int, list[int]]] = {}
    for index, head in enumerate(heads):
        rank, name, fields, fixed = _meaning(profile, head)
        for field, place in fields:
            if field == "rejections":
                rejections.append(index)
                continue
            ranks.setdefault(rank, {}).update(fixed)
            if field != "cache" and place <= (known := best.get((rank, field), (99, [])))[0]:
                samples = known[1] if place == known[0] and field not in _LEVELS else []
                samples.append(index)
                best[rank, field], model = (place, samples), model or name
        if len(ranks) > MOST_ENGINES or index >= MOST_SAMPLES:
            return None
    return _Layout(model, ranks, [(*key, samples[0], samples[1:]) for key, (_, samples) in best.items()], rejections)


_known_layout = lru_cache(maxsize=256)(_lay_out)


def _values(profile: Profile, page: bytes) -> tuple[tuple[bytes, ...], list[float]]:
    """The series that matter, less those without a valid number. Raises ValueError for one that is needed."""
    for prefix in profile.prefixes:
        if len(found := _samples(profile, prefix).split(page, MOST_SAMPLES + 1)) > 1:
            break
    else:
        return (), []
    heads, texts = tuple(found[1::3]), found[2::3]
    with suppress(ValueError):
        values = list(map(float, texts))
        if min(values) >= 0 and sum(values) < _LARGEST:
            return heads, values
    numbers = list(zip(heads, map(number, texts), strict=True))
    for head, value in numbers:
        if value is None and any(field in _NEEDED for field, _ in _meaning(profile, head).fields):
            raise ValueError(f"/metrics has no valid number for {head.partition(b'{')[0].decode()}")
    return tuple(head for head, v in numbers if v is not None), [v for _, v in numbers if v is not None]


def read_page(page: bytes, started: float, at: float, profile: Profile | None = None) -> Scrape:
    profile = profile or author_of(page) or profiles()["vllm"]
    page = page if page.startswith(b"#") else b"\n" + page  # each sample must follow a line break
    try:
        heads, values = _values(profile, page)
    except ValueError as error:
        return Scrape(started, at, {}, problem=str(error))
    layout = (_known_layout if sum(map(len, heads)) < _LARGEST_KNOWN else _lay_out)(profile, heads)
    if layout is None:
        return Scrape(started, at, {}, problem=TOO_MANY)
    rows = _rows(layout, values)
    if not page.endswith(b"\n") and any(not row.keys() & _PROGRESS for row in rows.values()):
        return Scrape(started, at, {}, problem="/metrics was cut off")
    readings = {rank: Reading.of(row) for rank, row in rows.items() if "running" in row or "generation_tokens" in row}
    start = _PROCESS_START.search(page)
    open_files = _OPEN_FILES.search(page) if start and profile.counts_responses else None
    memory = _MEMORY.search(page) if start else None
    responses, server_errors = _responses(page) if profile.counts_responses else (None, None)
    return Scrape(
        started,
        at,
        readings,
        process_start=number(start[1]) if start else None,
        rejections=sum(map(values.__getitem__, layout.rejections)) if layout.rejections else None,
        problem="/metrics is a web page" if not readings and page[:200].lstrip().startswith(b"<") else "",
        responses=responses,
        server_errors=server_errors,
        model=layout.model,
        memory=number(memory[1]) if memory else None,
        open_files=number(open_files[1]) if open_files else None,
    )


def _rows(layout: _Layout, values: list[float]) -> dict[str, dict[str, float]]:
    engines = {rank: dict(fixed) for rank, fixed in layout.fixed.items()}
    for rank, field, first, more in layout.parts:
        engines[rank][field] = sum(map(values.__getitem__, more), values[first]) if more else values[first]
    return _ranked(engines)


def _ranked(engines: dict[str | None, dict[str, float]]) -> dict[str, dict[str, float]]:
    """Where progress is not told by rank, the ranks count as one."""
    shared, ranks = engines.get(None, {}), {rank: row for rank, row in engines.items() if rank}
    if any("generation_tokens" in row for row in ranks.values()) or not shared:
        of_all = {"delivered": shared["delivered"]} if "delivered" in shared else {}
        return {rank: row | of_all for rank, row in ranks.items()} if of_all else ranks
    load = {name: sum(row.get(name, 0) for row in engines.values()) for name in ("running", "waiting") if ranks}
    return {"0": shared | load}


def _responses(page: bytes) -> tuple[float | None, float | None]:
    """Count the replies to POST requests that were not the client's fault, and the server errors among them."""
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
    return value if 0 <= value < _LARGEST else None


def _cache_size(labels: dict[str, str]) -> dict[str, float]:
    found = {name: number(value) for name, value in labels.items()}
    block = found.get("block_size")
    tokens = found.get("kv_cache_size_tokens") or (block or 0) * (found.get("num_gpu_blocks") or 0)
    return {"kv_tokens": tokens, "block_size": block} if block and tokens else {}
