"""One group's members, and whether they make an outage. Time is passed in."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from ..config.groups import GroupRule
from ..incidents import Incident
from ..text import count, one_line

LISTED = 10
REMEDIES = {
    "replicas_out": "Start with what they share. Each has an incident of its own, with its evidence.",
    "too_few_replicas": "Bring replicas back. If the service is meant to be gone, run: vllm-watchdog retire {name}",
}


class Standing(StrEnum):
    SERVING = "serving"
    STARTING = "starting"
    EXCUSED = "excused"  # asleep, draining or silenced
    OUT = "out"


class Member(NamedTuple):
    name: str
    standing: Standing
    labels: Mapping[str, str]
    node: str
    version: str
    incident: Incident | None


class Trouble(NamedTuple):
    state: str
    reason: str
    summary: str
    shared: str
    since: float | None  # on the wall clock


def name_of(key: Mapping[str, str]) -> str:
    return ",".join(f"{label}={value}" for label, value in key.items())


@dataclass
class Group:
    rule: GroupRule
    key: dict[str, str]
    labels: dict[str, str] = field(default_factory=dict)  # those that its members share, or last did
    members: list[Member] = field(default_factory=list)
    arriving: int = 0  # pods that have no address yet
    established: bool = False  # a member has served
    retired_at: float | None = None
    _tally: Counter[Standing] = field(default_factory=Counter)
    _short_since: float | None = None
    _failing: bool = False

    @property
    def name(self) -> str:
        return name_of(self.key)

    def count(self, standing: Standing) -> int:
        return self._tally[standing]

    def take(self, members: list[Member], arriving: int) -> None:
        if members and [member.labels for member in members] != [member.labels for member in self.members]:
            first = members[0].labels.items()
            self.labels = {k: v for k, v in first if all(member.labels.get(k) == v for member in members)}
        self.members, self.arriving = members, arriving
        self._tally = Counter(member.standing for member in members)
        self.established |= self.count(Standing.SERVING) > 0

    def trouble(self, now: float, *, paging: bool) -> Trouble | None:
        """A shortfall that a failure caused pages at once. One that a rollout may explain gets time."""
        out = [member for member in self.members if member.standing is Standing.OUT]
        missing = self.rule.least - self.count(Standing.SERVING) - self.count(Standing.EXCUSED)
        short = missing > 0 and (self.established or paging or bool(out))
        self._failing = short and (self._failing or paging or bool(out))
        self._short_since = (now if self._short_since is None else self._short_since) if short else None
        if self.retired_at is not None:
            return None
        if out and self.rule.too_many(len(out), len(self.members)):
            return self._describe("replicas_out", out)
        if self._short_since is None or (not self._failing and self.count(Standing.STARTING) >= missing):
            return None
        on_their_way = self.count(Standing.STARTING) + self.arriving >= missing
        patience = 0 if self._failing else self.rule.pending_limit if on_their_way else self.rule.missing_after
        return self._describe("too_few_replicas", out) if now - self._short_since >= patience else None

    def _describe(self, reason: str, out: list[Member]) -> Trouble:
        serving, starting = self.count(Standing.SERVING), self.count(Standing.STARTING) + self.arriving
        incidents = [member.incident for member in out if member.incident]
        listed = [f"{incident.target} ({incident.state})" for incident in incidents[:LISTED]]
        names = ", ".join(listed) + (f" and {len(out) - LISTED:,} more" if len(out) > LISTED else "")
        parts = [
            f"{len(out):,} of {count(len(self.members), 'replica')} out: {names}." if out else "",
            "It has no replicas left." if not self.members else f"{serving:,} serving",
            f"({self.rule.least:,} needed)" if self.members and serving < self.rule.least else "",
            f"and {starting:,} starting" if self.members and starting else "",
        ]
        summary = " ".join(filter(None, parts)).removesuffix(".") + "."
        shared = _shared(out)
        since = min((incident.began_at for incident in incidents), default=None)
        return Trouble("degraded" if serving else "dead", reason, f"{summary} {shared}".strip(), shared, since)

    def to_json(self) -> dict[str, Any]:
        members = [{"name": member.name, "standing": member.standing.value} for member in self.members]
        return {"name": self.name, "labels": self.labels | self.key, "members": members}


def _shared(out: list[Member]) -> str:
    def one(values: Iterable[str]) -> str:
        distinct = set(values)
        return distinct.pop() if len(distinct) == 1 else ""

    causes = (member.incident.cause.partition(": ")[0] if member.incident else "" for member in out)
    found = {
        "the node": one(member.node for member in out),
        "the cause": one_line(one(causes), 150),
        "the version": one(member.version for member in out),
    }
    text = "; ".join(f"{what} {value}" for what, value in found.items() if value)
    return f"{'They share' if len(out) > 1 else 'It has'} {text}." if text else ""
