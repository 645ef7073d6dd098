"""Draws fleets and histories, and knows what was really broken when. It imports nothing of the product."""

import math
import random
from dataclasses import dataclass, field
from typing import NamedTuple

GATEWAY = "gw"
DOCS_GROUPS = [{"by": ["model"], "page_when": "50%", "min_replicas": 1}, {"by": ["node"], "page_when": "100%"}]
GROUPINGS = [
    [],
    DOCS_GROUPS,
    DOCS_GROUPS,
    [{"by": ["model"]}],
    [{"by": ["node"]}],
    [{"by": ["model"]}, {"by": ["node"], "page_when": 1}],
    [{"by": ["model", "team"]}],
    [{"by": ["team"]}, {"by": ["model"], "page_when": "100%"}],
]
RECEIVERS = {"all": {}, "team-a": {"team": "a"}, "model-m0": {"model": "m0"}}
WARM_UP = 45
CALM = 260  # after so long without an event, every outage is paged and every recovery has closed its incident
DISTURBANCES = ("restart", "kill_watchdog", "reload")


class Server(NamedTuple):
    name: str
    model: str  # empty for the gateway
    node: str
    team: str
    role: str = ""

    @property
    def labels(self):
        role = "gateway" if self.name == GATEWAY else self.role
        found = {"model": self.model, "node": self.node, "team": self.team, "role": role}
        return {name: value for name, value in found.items() if value}

    @property
    def service(self):
        return self.model, self.labels.get("role")


class Event(NamedTuple):
    at: float
    kind: str
    what: object = None


class History(NamedTuple):
    servers: list[Server]
    groups: list[dict]
    events: list[Event]
    has_adapters: bool = False
    seed: int = 0
    latency: float = 2  # the longest that a reply takes

    @property
    def end(self):
        return self.events[-1].at

    def without_groups(self):
        return self._replace(groups=[], events=[each for each in self.events if each.kind != "regroup"])

    def without_disturbances(self):
        return self._replace(events=[each for each in self.events if each.kind not in DISTURBANCES])


def successor(server):
    return server._replace(name=f"{server.name}n")


def _fleet(rng):
    servers = []
    for model in ("m0", "m1", "m2")[: rng.randint(1, 3)]:
        roles = ["prefill", "decode", "decode"] if rng.random() < 0.2 else [""] * rng.randint(1, 3)
        for role in roles:
            servers.append(Server(f"e{len(servers)}", model, f"n{rng.randint(0, 1)}", rng.choice("aab"), role))
    if rng.random() < 0.5:
        servers.append(Server(GATEWAY, "", f"n{rng.randint(0, 2)}", rng.choice("ab")))
    return servers


class _Author:
    """Writes a history in which each event can happen."""

    def __init__(self, rng, servers, has_adapters):
        self.rng, self.servers, self.has_adapters = rng, list(servers), has_adapters
        self.broken, self.refusing = set(), set()

    def some(self):
        one = self.rng.choice(self.servers)
        alike = self.rng.choice(["name", "name", "model", "node"])
        return [each.name for each in self.servers if getattr(each, alike) == getattr(one, alike)]

    def fault(self):
        kind = self.rng.choice(["kill", "kill", "hang", *["break_adapter"] * self.has_adapters])
        names = [name for name in self.some() if name not in self.broken and (kind == "kill" or name != GATEWAY)]
        self.broken |= set(names)
        return kind, names

    def mend(self):
        names = self.rng.sample(sorted(self.broken), self.rng.randint(0, len(self.broken)))
        self.broken -= set(names)
        return "mend", names

    def replace(self):
        old = [each for each in self.servers if each.name in self.broken and each.name[-1].isdigit()]
        if not old:
            return self.fault()
        server = self.rng.choice(old)
        self.servers[self.servers.index(server)] = successor(server)
        self.broken ^= {server.name, successor(server).name}
        return "replace", server

    def silence(self):
        matchers = [{"model": "m0"}, {"team": "b"}, {"node": "n0"}, {"severity": "warning"}, {"target": "e0*"}, None]
        return "silence", self.rng.choice(matchers)

    def receiver(self):
        name = self.rng.choice(sorted(RECEIVERS))
        self.refusing ^= {name}
        return "receiver", (name, self.rng.choice([503, 403, 404]) if name in self.refusing else 0)

    def next(self, *, calm):
        writers = [self.fault] * 5 + [self.mend] * 3 + [self.replace, self.silence, lambda: ("acknowledge", None)]
        writers += [lambda: ("regroup", self.rng.choice(GROUPINGS)), lambda: ("flicker", self.some())]
        if not calm:
            writers += [self.receiver, *(lambda kind=kind: (kind, None) for kind in DISTURBANCES)]
        return self.rng.choice(writers)()


def draw(seed, events=7):
    """In every third history the events are far apart, and a restart or an idle reload comes between them."""
    rng = random.Random(seed)
    servers, has_adapters, calm = _fleet(rng), rng.random() < 0.3, seed % 3 == 0
    author = _Author(rng, servers, has_adapters)
    at, drawn = WARM_UP, []
    for _ in range(events - 2 * calm):
        drawn.append(Event(at, *author.next(calm=calm)))
        if calm:
            drawn.append(Event(at + CALM - rng.uniform(5, 50), rng.choice(DISTURBANCES)))
        at += CALM + 60 if calm else rng.choice([2, 7, 12, 35, 130, 130, CALM])
    drawn += [Event(at, "receiver", (name, 0)) for name in sorted(author.refusing)]
    drawn += [Event(at, "mend", sorted(author.broken)), Event(at + CALM, "look")]
    return History(servers, rng.choice(GROUPINGS), drawn, has_adapters, seed)


@dataclass
class Fault:
    server: Server
    kind: str  # kill, hang, break_adapter or loading
    since: float
    until: float = math.inf
    mended: bool = False  # it ended by serving again, and not by a removal


@dataclass
class Truth:
    """What a history did. Questions take a time, so that they can be asked afterwards."""

    history: History
    faults: list[Fault] = field(default_factory=list)

    def __post_init__(self):
        self.servers = {server.name: server for server in self.history.servers}
        self.watched = {server.name: (0, math.inf) for server in self.history.servers}
        for at, kind, what in self.history.events:
            if kind in ("kill", "hang", "break_adapter"):
                self.faults += [Fault(self.servers[name], kind, at) for name in what]
            elif kind == "mend":
                for fault in (self.fault_of(name, at) for name in what):
                    fault.until, fault.mended = at, True
            elif kind == "replace":
                new = self.servers[successor(what).name] = successor(what)
                self.fault_of(what.name, at).until = at
                self.faults.append(Fault(new, "loading", at))
                self.watched |= {what.name: (0, at), new.name: (at, math.inf)}

    def fault_of(self, name, at):
        return next((each for each in self.faults if each.server.name == name and each.since <= at < each.until), None)

    def faults_during(self, since, until):
        return [each for each in self.faults if each.since <= until and each.until >= since]

    def present(self, at):
        return [self.servers[name] for name, (since, until) in self.watched.items() if since <= at < until]

    def last(self, at, *kinds):
        return next((each for each in reversed(self.history.events) if each.kind in kinds and each.at <= at), None)

    def groups(self, at):
        return event.what if (event := self.last(at, "regroup")) else self.history.groups

    def is_silenced(self, labels, at):
        match = event.what if (event := self.last(at, "silence")) else None
        return bool(match) and all(labels.get(k, "").startswith(v.rstrip("*")) for k, v in match.items())

    def refused_during(self, receiver, since, until):
        refusing = False
        for at, kind, what in self.history.events:
            if kind == "receiver" and what[0] == receiver and at <= until:
                if at > since and (refusing or what[1]):
                    return True
                refusing = bool(what[1])
        return refusing

    def has_redundancy(self, server, at, proved_within):
        """Whether a configured group has enough other replicas that serve, or that failed too lately to be known."""
        for rule in self.groups(at):
            if not all(label in server.labels for label in rule["by"]):
                continue
            peers = [
                each
                for each in self.present(at)
                if each.service == server.service and all(each.labels[by] == server.labels[by] for by in rule["by"])
            ]
            faults = [fault for each in peers if (fault := self.fault_of(each.name, at))]
            out = sum(each.kind in ("kill", "hang") and at - each.since > proved_within for each in faults)
            loading = sum(each.kind == "loading" and at - each.since > proved_within for each in faults)
            when = rule.get("page_when", "50%")
            limit = math.ceil(len(peers) * int(when[:-1]) / 100) if isinstance(when, str) else when
            if out < min(limit, len(peers) - loading):
                return True
        return False
