"""The page as a person reads it on a phone."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from ..detection import reasons
from ..text import count, cut_bytes, duration, one_line, utc
from .notice import Kind, Notice

LISTED = 8
MANY = 3
SHORTEST = 60


def inert(text: str) -> str:
    """Disarm mentions, tags and links with hidden addresses, for services that have no way to escape them."""
    return text.translate({ord("<"): "\u2039", ord(">"): "\u203a", ord("@"): "@\u200b"}).replace("](", "] (")


def headline(notice: Notice) -> str:
    target, notes = notice.subject, notice.annotations
    if not notice.firing:
        return f"RESOLVED: {target}"
    severity = notice.labels["severity"].upper()
    leads = {Kind.UPDATE: "UPDATE", Kind.REMINDER: f"STILL {severity}", Kind.ACKNOWLEDGED: "ACKNOWLEDGED"}
    return f"{leads.get(notice.kind, severity)}: {target} is {notes['state']} ({notes['reason']})"


def message(notices: Sequence[Notice], limit: int, escape: Callable[[str], str] = inert) -> str:
    """One chat message of at most `limit` bytes. The link survives a cut, unless it leaves no room."""
    told = [notice for notice in notices if notice.kind is not Kind.SUPERSEDED] or notices
    fresh = {notice.incident for notice in told if notice.kind is Kind.FIRING}
    # What is acknowledged before its page went out is still sent as a page, with the note.
    told = [replace(n, kind=Kind.FIRING) if n.kind is Kind.ACKNOWLEDGED and n.incident in fresh else n for n in told]
    latest = list({notice.incident: notice for notice in told}.values())
    link = latest[0].link if len(latest) == 1 else latest[0].link.rpartition("incidents/")[0]
    body = escape("\n".join(_page(latest[0]) if len(latest) == 1 else _digest(latest)))
    tail = link and f"\nvllm-watchdog: {link}"
    room = limit - len(tail.encode())
    return cut_bytes(body, room) + tail if room >= SHORTEST else cut_bytes(body, limit)


def _page(notice: Notice) -> list[str]:
    notes = notice.annotations
    if notice.kind is Kind.ACKNOWLEDGED:
        return [headline(notice), notes["acknowledged"]]
    lines = [headline(notice), notes["summary"]]
    if not notice.firing:
        return [*lines, f"It was {notes['state']} ({notes['reason']}) from {utc(notice.starts_at)}."]
    lines.append(f"Since: {utc(notice.starts_at)} ({duration(notice.at - notice.starts_at)} ago)")
    labels = [
        f"{k}={one_line(v, 60)}" for k, v in notice.labels.items() if k not in ("alertname", "target", "severity")
    ]
    parts = {
        "Where": ", ".join(filter(None, [notes.get("url"), *labels])),
        "Likely cause": notes.get("cause"),
        "Next": notes.get("remedy"),
        "Restart": notes.get("restart"),
        "Acknowledged": notes.get("acknowledged"),
    }
    lines += [f"{name}: {text}" for name, text in parts.items() if text]
    if "log" in notes:
        lines += ["Last log lines:", *(f"  {one_line(line, 160)}" for line in notes["log"].split("\n")[-3:])]
    return lines


def _is_silent(notice: Notice) -> bool:
    meaning = reasons.named(notice.annotations["state"], notice.annotations["reason"])
    return meaning is not None and meaning.silent


def _digest(notices: Sequence[Notice]) -> list[str]:
    firing = [notice for notice in notices if notice.firing]
    tally = Counter(
        f"{n.annotations['state']} ({n.annotations['reason']})" if n.firing else "resolved" for n in notices
    )
    lead = min((notice.labels["severity"] for notice in firing), default="resolved").upper()
    targets = len({notice.subject for notice in notices})
    subject = count(targets, "vLLM target")
    if targets < len(notices):
        subject += f", {len(notices)} incidents"
    lines = [f"{lead}: {subject}: " + ", ".join(f"{n} {what}" for what, n in tally.most_common())]
    if sum(map(_is_silent, firing)) >= MANY:
        lines.append("So many lost at once may be the network, or the watchdog's own link: check that first.")
    worst_first = sorted(notices, key=lambda notice: (not notice.firing, notice.labels["severity"]))
    lines += [f"- {headline(n)}. {one_line(n.annotations['summary'], 110)}" for n in worst_first[:LISTED]]
    if rest := worst_first[LISTED:]:
        lines.append(f"And {len(rest)} more: {one_line(', '.join(notice.subject for notice in rest), 500)}")
    if firing and (remedy := firing[0].annotations.get("remedy")) and len(tally) == 1:
        lines.insert(1, f"Next: {remedy}")
    return lines
