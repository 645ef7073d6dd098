"""Joins the roster, the groups and the incident book, and yields the fleet's view at each step."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ..detection import Severity
from ..incidents import Incident, IncidentBook, Subject, TargetCondition
from ..records import Records
from ..snapshot import TargetSnapshot
from .candidates import Candidates, in_order
from .condition import GroupCondition
from .cover import Candidate, choose_pages
from .group import Group
from .groups import Groups
from .member import Member
from .roster import Roster
from .routes import Routes, impact
from .ties import find_routes


class FleetView(NamedTuple):
    """The fleet at one step. The pages, the API, the metrics and the alerts all read this one value."""

    members: Mapping[str, Member]
    routes: Routes
    groups: Mapping[str, Group]  # the configured ones, and any other while it has an incident
    candidates: list[Candidate]


class Fleet:
    def __init__(self, store: Records, book: IncidentBook) -> None:
        self.roster = Roster(store)
        self.groups = Groups(store)
        self.view = FleetView({}, {}, {}, [])
        self._book = book
        self._models_down_at: dict[str, float] = {}
        self._tracked_groups: set[str] = set()

    def observe(self, snapshot: TargetSnapshot, epoch: float, *, may_open: bool = True) -> Incident | None:
        """Take a target's latest snapshot. Return its incident, which may be new or just closed."""
        self.roster.keep(snapshot)
        record, verdict = snapshot.record, snapshot.verdict
        labels = dict(record.own_labels)
        if verdict.severity:
            for key in self.groups.keys_of(record.labels):
                labels |= key  # so that a route or a silence in Alertmanager for the group takes its members too
        is_out = verdict.severity is Severity.CRITICAL and not verdict.meaning.partial
        condition = TargetCondition(snapshot, impact(record.name, verdict.state, self.view.routes) if is_out else "")
        subject = Subject(record.name, record.url, labels, whereabouts=record.labels)
        return self._book.track(subject, condition, epoch, may_open=may_open)

    def step(
        self,
        now: float,
        epoch: float,
        *,
        complete: bool = True,
        arriving: Iterable[str] = (),
        slower: Mapping[str, str] | None = None,
        others: Iterable[Candidate] = (),
    ) -> FleetView:
        """Judge the groups, and find what pages. `epoch` is the wall time of moment 0.

        Until discovery is `complete`, a target's absence means nothing. `arriving` has the workload of each pod without
        an address. `slower` has the warnings of `Rollouts`. `others` are outages that were found outside the fleet.
        """
        wall, book = now + epoch, self._book
        self._end_departed(now, wall, complete=complete)
        members = {member.name: member for member in self.roster.members(book.open, now)}
        routes = find_routes(members.values(), self.groups.expected_models())
        self._note_models_down(routes, wall)
        groups = self.groups.update(members, routes, book.open, Counter(arriving), wall, now, complete=complete)
        redundant = {name for group in groups.values() for name in group.redundant()}
        redundant -= {name for group in groups.values() for name in group.blamed()}
        conditions = []
        for name, group in groups.items():
            warning = (slower or {}).get(name, "")
            if group.faults or warning or name in book.open:
                conditions.append(GroupCondition(group, book.open.get(name), redundant, routes, warning, now, epoch))
                book.track(group.subject, conditions[-1], epoch)
                self._tracked_groups.add(name)
        for name in self._tracked_groups - groups.keys():
            self._tracked_groups.remove(name)
            book.end(name, wall, "The settings no longer have this group.")

        candidates = list(others)
        if book.open:
            describe = Candidates(members, groups, routes, redundant, self._models_down_at, wall)
            candidates += [describe.of_target(each, each.incident) for each in members.values() if each.incident]
            candidates += [
                describe.of_group(c, book.open[c.group.name]) for c in conditions if c.group.name in book.open
            ]
        shown = {
            name: g for name, g in groups.items() if name in book.open or (g.configured and name in self.groups.records)
        }
        self.view = FleetView(members, routes, shown, self._marked_as_paged(in_order(candidates), wall))
        return self.view

    def _end_departed(self, now: float, wall: float, *, complete: bool) -> None:
        departed = self.roster.drop_departed(now, complete=complete)
        forgotten = [
            name for name, each in self._book.open.items() if not (each.of_group or name in self.roster.records)
        ]
        for name in {*departed, *(forgotten if complete else ())}:
            self._book.end(name, wall, "The target is no longer watched.")

    def _note_models_down(self, routes: Routes, wall: float) -> None:
        """A model that this process sees for the first time may have been down until now."""
        known, self._models_down_at = self._models_down_at, {}
        for route in (route for own in routes.values() for route in own):
            self._models_down_at[route.model] = known.get(route.model, wall) if route.can_serve() else wall

    def _marked_as_paged(self, candidates: list[Candidate], wall: float) -> list[Candidate]:
        """Record on each incident whether it pages a receiver that takes every alert, as the watchdog's log does."""
        held = {each.incident.id: each.incident.paged_at for each in candidates if each.incident.paged_at is not None}
        pages = choose_pages(candidates, held, lambda *_: True, wall).pages
        for key in pages.keys() & self._book.by_id.keys():
            self._book.mark_paged(pages[key].candidate.incident, pages[key].since)
        return [each._replace(incident=self._book.current(each.incident)) for each in candidates]
