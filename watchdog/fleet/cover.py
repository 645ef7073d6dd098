"""Decides which incidents page a receiver: a failure pages unless something covers it now.

- A cover is redundancy, or another page to the same receiver that names the failure.
- No cover is stored. When the cover goes, the page comes.
- A page that a receiver holds stays until its incident closes, so no outage is lowered and raised again.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple

from ..detection import State
from ..incidents import Incident

REDUNDANCY: Literal["redundancy"] = "redundancy"
# What a page can name: ("target", name), ("group", name), ("model", name) or ("adapter", group, name).
Name = tuple[str, ...]


class Failure(NamedTuple):
    """One broken thing that an incident reports, such as a member that is out or one model of a gateway."""

    labels: Mapping[str, str]  # which receivers and silences match
    known_as: tuple[Name, ...]  # a page that names any of these covers the failure
    redundant: bool = False  # enough other replicas of its service are seen to serve
    lost_at: float = -math.inf  # when it took a service's last replica; an earlier page does not cover that
    waits: bool = False  # for a bounded time, the failure raises nothing


class Candidate(NamedTuple):
    """An open incident, with all that paging needs to know."""

    incident: Incident
    failures: Sequence[Failure]
    names: frozenset[Name] = frozenset()  # what its page would name
    fewest: int = 1  # uncovered failures that make it page


class Page(NamedTuple):
    candidate: Candidate
    since: float  # when it was first wanted
    follows_a_page: bool = False  # an earlier page names its failure, but not the loss of the last replica

    @property
    def is_current(self) -> bool:
        """False if the group has lost its last replica since this page."""
        return self.since >= (self.candidate.incident.last_replica_lost_at or -math.inf)

    @property
    def tells_of_losses_until(self) -> float:
        """A group's page has told of each loss for as long as the page said that no replica serves."""
        incident = self.candidate.incident
        if not (incident.of_group and self.is_current):
            return self.since
        return math.inf if incident.state == State.DEAD else max(self.since, incident.dead_until or -math.inf)


Hears = Callable[[Incident, Failure], bool]  # whether a receiver matches the failure, and no silence does


def covered_by(failure: Failure, pages: Mapping[Name, Page]) -> Page | Literal["redundancy"] | None:
    """Return what covers a failure for one receiver. `pages` has that receiver's latest page for each name."""
    if failure.redundant:
        return REDUNDANCY
    naming = (pages[name] for name in failure.known_as if name in pages)
    return next((page for page in naming if page.tells_of_losses_until >= failure.lost_at), None)


class Choice(NamedTuple):
    pages: dict[str, Page]  # by incident id
    covered: set[str]  # the ids of the outages that need no page, since each failure has a cover


def choose_pages(candidates: Sequence[Candidate], held: Mapping[str, float], hears: Hears, now: float) -> Choice:
    """Return the pages that one receiver should hold. Of two candidates for one failure, the earlier pages.

    `held` gives, by incident id, since when the receiver has had a page.
    """
    outages = [candidate for candidate in candidates if candidate.incident.is_outage]
    choice = Choice({}, set())
    by_name: dict[Name, Page] = {}

    def add(page: Page) -> None:
        choice.pages[page.candidate.incident.id] = page
        for name in page.candidate.names:
            if name not in by_name or by_name[name].tells_of_losses_until < page.tells_of_losses_until:
                by_name[name] = page

    for candidate in outages:
        if candidate.incident.id in held:
            add(Page(candidate, held[candidate.incident.id]))
    for candidate in outages:
        incident = candidate.incident
        if incident.id in choice.pages and choice.pages[incident.id].is_current:
            continue
        bare = [failure for failure in candidate.failures if covered_by(failure, by_name) is None]
        due = [failure for failure in bare if not failure.waits and hears(incident, failure)]
        if len({failure.known_as for failure in due}) >= candidate.fewest:
            follows = any(name in by_name for failure in due for name in failure.known_as)
            add(Page(candidate, max(now, incident.last_replica_lost_at or now), follows))
        elif not bare:
            choice.covered.add(incident.id)
    return choice
