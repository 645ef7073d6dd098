"""Six promises about pages, checked against the world's truth and what the receivers heard, and nothing else."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from tests.paging.world import DISTURBANCES, GATEWAY, RECEIVERS, Truth

DEADLINE = 120  # for a hang behind slow replies, a wait for fellow replicas, and a receiver's backoff
ADAPTER_DEADLINE = 240
ONE_REQUEST = 2.1
LINGERS = 100  # a fault is still reported for so long after it was mended or its target left


class Heard(NamedTuple):
    at: float
    receiver: str
    kind: str  # firing, update, acknowledged, superseded or resolved
    labels: dict
    subject: str  # the target's name without its port, or the group's
    summary: str
    starts_at: float
    ends_at: float | None

    @property
    def identity(self):
        return self.receiver, frozenset(self.labels.items())

    @property
    def is_critical(self):
        return self.labels["severity"] == "critical"


@dataclass
class Run:
    """What a driver saw while it played a history."""

    heard: list[Heard] = field(default_factory=list)
    counts: list[tuple[float, str, dict]] = field(
        default_factory=list
    )  # when, a group, and each place's number serving

    def pages_held(self, receiver, at):
        latest = {each.identity: each for each in self.heard if each.receiver == receiver and each.at <= at}
        return [each for each in latest.values() if each.is_critical and each.ends_at is None]

    def pages_on_their_way(self, receiver, at):
        """A receiver hears the end of a replaced alert first, and the page that replaces it one request later."""
        near = [each for each in self.heard if each.receiver == receiver and abs(each.at - at) <= ONE_REQUEST]
        replaced = {each.subject for each in near if each.kind == "superseded" and each.at <= at}
        return [each for each in near if each.kind == "firing" and each.is_critical and each.subject in replaced]

    def new_pages(self):
        """Yield each critical alert that began. The same alert again, as after a kill, is no new page."""
        firing = set()
        for each in self.heard:
            if each.ends_at is not None:
                firing.discard(each.identity)
            elif each.is_critical and each.identity not in firing:
                firing.add(each.identity)
                yield each


def is_about(page, server):
    if "=" not in page.subject:
        return page.subject == server.name
    key = dict(pair.split("=") for pair in page.subject.split(","))
    return server.name != GATEWAY if "gateway" in key else key.items() <= server.labels.items()


def facets(truth, server):
    """A gateway's outage is one of each of its models."""
    labels = server.labels | {"target": server.name, "severity": "critical"}
    models = {each.model for each in truth.history.servers} - {""}
    return [labels | {"model": model} for model in models] if server.name == GATEWAY else [labels]


def owed_pages(truth):
    """Yield each time, receiver and fault for which a page must be firing, unless the world has the redundancy."""
    for at in sorted({event.at - 0.01 for event in truth.history.events}):
        disturbance = truth.last(at, "silence", "regroup", "flicker", "replace", *DISTURBANCES)
        for fault in truth.faults_during(at, at):
            deadline = ADAPTER_DEADLINE if fault.kind == "break_adapter" else DEADLINE
            if fault.kind == "loading" or at - max(fault.since, disturbance.at if disturbance else 0) < deadline:
                continue
            if not has_served(truth, fault):
                continue
            for receiver, match in RECEIVERS.items():
                heard = [each for each in facets(truth, fault.server) if not truth.is_silenced(each, at)]
                matched = any(match.items() <= each.items() for each in heard)
                if matched and not truth.refused_during(receiver, at - DEADLINE, at):
                    yield at, receiver, fault


def has_served(truth, fault):
    """A successor that fails before a watchdog has seen it answer is taken to load, for half an hour."""
    loads = [each for each in truth.faults if each.server == fault.server and each.kind == "loading"]
    return not loads or fault.since - loads[0].until > 30


def is_paged(truth, run, receiver, fault, at):
    alike = [fault.server]
    if fault.kind == "break_adapter":  # one adapter that fails on several replicas is one outage
        alike = [each.server for each in truth.faults_during(at - LINGERS, at) if each.kind == fault.kind]
    pages = run.pages_held(receiver, at) + run.pages_on_their_way(receiver, at)
    return any(is_about(page, server) for page in pages for server in alike)


def nothing_lost(truth, run):
    for at, receiver, fault in owed_pages(truth):
        redundant = fault.kind != "break_adapter" and truth.has_redundancy(fault.server, at, DEADLINE)
        if not redundant and not is_paged(truth, run, receiver, fault, at):
            yield f"{receiver} holds no page for {fault.server.name} at {at:.0f}"


def faults_behind(truth, page, since, until):
    """A gateway also fails when its engines do."""
    through_gateway = GATEWAY in truth.servers and is_about(page, truth.servers[GATEWAY])
    return [each for each in truth.faults_during(since, until) if through_gateway or is_about(page, each.server)]


def nothing_false(truth, run):
    for page in run.new_pages():
        is_late = truth.refused_during(page.receiver, page.starts_at, page.at)
        if not faults_behind(truth, page, page.starts_at if is_late else page.at - LINGERS, page.at):
            yield f"{page.receiver} was paged for {page.subject} at {page.at:.0f} without an outage"
        elif "last_replica" in page.labels and not is_late and not has_lost_a_service(truth, page):
            yield f"{page.receiver} was told at {page.at:.0f} that {page.subject} lost its last replica"
    for end in (each for each in run.heard if each.kind == "resolved" and each.is_critical):
        faults = faults_behind(truth, end, end.starts_at - LINGERS, end.ends_at)
        some_are_mended = any(each.mended and each.until <= end.ends_at for each in faults)
        is_a_model = end.subject.startswith("model=") and not truth.last(end.ends_at, "regroup")
        has_only_lost_adapters = all(each.kind in ("break_adapter", "loading") for each in faults)
        must_have_recovered = is_a_model and bool(truth.history.groups) and not has_only_lost_adapters
        was_replaced = any(each.until <= end.ends_at for each in faults)
        has_a_new_rule = (change := truth.last(end.ends_at, "regroup")) and change.at >= end.starts_at
        if not some_are_mended and (end.summary.startswith("Recovered") or not (was_replaced or has_a_new_rule)):
            yield f"{end.subject} was resolved at {end.ends_at:.0f} while its fault lasted"
        elif not some_are_mended and must_have_recovered and any("model" in r["by"] for r in truth.history.groups):
            yield f"{end.subject} was resolved at {end.ends_at:.0f} before its successor served"


def has_lost_a_service(truth, page):
    """Whether nothing of one role or one model in the page's group has served throughout the last while."""
    failed = {each.server.name for each in truth.faults_during(page.at - LINGERS, page.at)}
    failed |= {GATEWAY} if failed else set()
    members = [each for each in truth.present(page.at) if is_about(page, each)]
    services = {each.service for each in members}
    return not members or any(all(m.name in failed for m in members if m.service == each) for each in services)


def nothing_twice(truth, run):
    pages = list(run.new_pages())
    for number, page in enumerate(pages):
        if truth.refused_during(page.receiver, page.starts_at - LINGERS, page.at):
            continue  # a receiver that was down hears in no fixed order
        faults = faults_behind(truth, page, page.at - LINGERS, page.at)
        still_firing = {each.identity for each in run.pages_held(page.receiver, page.at)}
        for old in (each for each in pages[:number] if each.receiver == page.receiver):
            is_news = not all(tells_of(old, fault) for fault in faults)
            has_changed = any(old.at < each.until < page.at for each in truth.faults) or page.subject == GATEWAY
            was_told = old.identity in still_firing or not has_changed
            if was_told and not is_news and not is_new_for(truth, page, old):
                yield f"{page.receiver} was paged for {page.subject} at {page.at:.0f}, after {old.subject}"


def tells_of(page, fault):
    """A group's page is not about adapters, since their servers still serve."""
    is_of_its_kind = fault.kind != "break_adapter" or "=" not in page.subject
    may_have_other_cause = "=" in page.subject or page.subject == GATEWAY or fault.kind == "break_adapter"
    proved_by = fault.since + DEADLINE / 2 * may_have_other_cause
    return is_of_its_kind and is_about(page, fault.server) and proved_by < page.at


def is_new_for(truth, page, old):
    """A page is owed anew when a silence or the groups changed, or when a gateway fails for its own reasons."""
    change = truth.last(page.at, "silence", "regroup")
    if change and change.at > old.at:
        return True
    is_gateway = GATEWAY in truth.servers and is_about(page, truth.servers[GATEWAY])
    engines = [each for each in truth.present(page.at) if each.name != GATEWAY]
    broken = {each.name for each in engines if (f := truth.fault_of(each.name, page.at)) and f.kind != "break_adapter"}
    return is_gateway and any(
        a.name in broken and b.name not in broken and a.model == b.model for a in engines for b in engines
    )


def everything_is_resolved_in_the_end(truth, run):
    has_flapped = max(Counter(each.identity for each in run.heard if each.kind == "firing").values(), default=0) > 2
    is_long = len({each.since for each in truth.faults}) > 2  # a third outage in a row must stay well for ten minutes
    latest = {each.identity: each for each in run.heard}
    for each in latest.values() if not (has_flapped or is_long) else ():
        if each.ends_at is None:
            yield f"{each.receiver} still holds an alert for {each.subject}"


def one_count(truth, run):
    for at, group, by_place in run.counts:
        last = truth.last(at, "kill", "hang", "mend", "replace", "flicker", "regroup", "break_adapter", *DISTURBANCES)
        page = Heard(at, "", "", {}, group, "", 0, None)
        members = [each for each in truth.present(at) if is_about(page, each)]
        numbers = set(by_place.values())
        if (last is None or at - last.at > DEADLINE) and GATEWAY not in {each.name for each in members}:
            faults = [truth.fault_of(each.name, at) for each in members]
            numbers.add(sum(fault is None or fault.kind == "break_adapter" for fault in faults))
        if len(numbers) > 1:
            yield f"{group} has {by_place} serving at {at:.0f}, and the numbers are {numbers}"


def restarts_are_invisible(truth, run, undisturbed):
    """Each event must bring each receiver as many pages, acknowledgements and resolves with restarts as without.

    Their labels may differ, since of two replicas that fail together either may be proved first.
    """
    events = truth.history.without_disturbances().events

    def told(run):
        latest, found = {}, Counter()
        for each in (each for each in run.heard if each.is_critical and each.kind != "update"):
            cause = max((event.at for event in events if event.at <= each.at), default=0)
            found[each.receiver, each.kind, cause] += latest.get(each.identity) != each.kind
            latest[each.identity] = each.kind
        return found

    for receiver, kind, cause in (told(run) - told(undisturbed)) + (told(undisturbed) - told(run)):
        yield f"a restart changed how often {receiver} heard {kind} after the event at {cause:.0f}"


def groups_only_merge(truth, run, ungrouped):
    for at, receiver, fault in owed_pages(truth):
        is_paged_alone = is_paged(truth, ungrouped, receiver, fault, at)
        redundant = fault.kind != "break_adapter" and truth.has_redundancy(fault.server, at, DEADLINE)
        if is_paged_alone and not redundant and not is_paged(truth, run, receiver, fault, at):
            yield f"groups lost {receiver}'s page for {fault.server.name} at {at:.0f}"


def violations(history, play):
    """Play a history, and return each broken promise with its name. Two thirds are also played in a variant."""
    truth, run = Truth(history), play(history)
    checks = [nothing_lost, nothing_false, nothing_twice, everything_is_resolved_in_the_end, one_count]
    found = [(check.__name__, text) for check in checks for text in check(truth, run)]
    if history.seed % 3 == 0:
        undisturbed = play(history.without_disturbances())
        found += [("restarts_are_invisible", text) for text in restarts_are_invisible(truth, run, undisturbed)]
    elif history.seed % 3 == 1:
        ungrouped = play(history.without_groups())
        found += [("groups_only_merge", text) for text in groups_only_merge(truth, run, ungrouped)]
    return found
