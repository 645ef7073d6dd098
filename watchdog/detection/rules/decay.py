"""The faults that the engine counts itself, and the leaks that will become outages."""

from ...text import duration
from .. import reasons as r
from ..assessment import Verdict
from ..facts import Facts
from ..witnesses.counters import Excess
from .quality import FEWEST_TO_PAGE


def _fails_users(f: Facts, excess: Excess) -> bool:
    users = f.server.errors.users if f.server.errors else None
    if excess.counter.fails_requests:
        return excess.share >= f.limits.high_error_share and excess.share * excess.requests >= FEWEST_TO_PAGE
    return users is not None and users.errors >= FEWEST_TO_PAGE and users.share >= f.limits.high_error_share


def _counted(f: Facts, severity: r.Severity) -> Verdict | None:
    for excess in f.rank.counters if f.reading else ():
        meaning = r.COUNTED.get((excess.counter.reason, severity))
        if meaning is None or (severity is r.CRITICAL and not _fails_users(f, excess)):
            continue
        usual = "" if excess.usual is None else f", against a usual {excess.usual:.0%}"
        failing = " Users' requests fail." if severity is r.CRITICAL else ""
        words = excess.counter.words.format(share=f"{excess.share:.0%}")
        summary = f"{words}{usual}. That has lasted for {duration(f.now - excess.since)}.{failing}"
        return f.verdict(meaning, summary, excess.since, percent=100 * excess.share)
    return None


def counted_failures(f: Facts) -> Verdict | None:
    return _counted(f, r.CRITICAL)


def counted_faults(f: Facts) -> Verdict | None:
    return _counted(f, r.WARNING)


def kv_cache_leak(f: Facts) -> Verdict | None:
    leak = f.rank.kv_leak
    if leak is None or not f.reading or f.reading.kv_usage is None:
        return None
    left = max(0, 1 - f.reading.kv_usage) / leak.per_second
    summary = (
        f"The KV cache is not given back: its least use has risen from {leak.start:.0%} to {leak.now:.0%} in"
        f" {duration(f.now - leak.since)}, with {f.load}. At that rate it is full in {duration(left)}."
    )
    return f.verdict(r.KV_CACHE_LEAK, summary, leak.since, seconds_left=left)


def memory_growing(f: Facts) -> Verdict | None:
    if f.server.memory is None or not f.reading:
        return None
    growth, limit = f.server.memory
    summary = (
        f"The API server's memory has grown steadily from {growth.start / 1e9:.1f} GB to {growth.now / 1e9:.1f} GB in"
        f" {duration(f.now - growth.since)}."
    )
    if not limit:
        return f.verdict(r.MEMORY_GROWING, summary, growth.since)
    left = max(0, limit - growth.now) / growth.per_second
    summary += f" At that rate the container reaches its limit of {limit / 1e9:.1f} GB within {duration(left)}."
    return f.verdict(r.MEMORY_GROWING, summary, growth.since, seconds_left=left)
