"""How a group's incident and its members' incidents lead to each other."""

import contextlib
import math

from ..fleet import Standing
from ..incidents import Incident
from ..service import Service
from ..storage import Filter, Unreadable
from ..text import count

MOST = 200


async def related_to(service: Service, incident: Incident) -> dict[str, Incident]:
    """Return, by name, the incidents of a group's members, or those of a member's groups, from the same time."""
    kinds = frozenset({"outage" if incident.of_group else "critical"})
    same_time = Filter(None, incident.opened_at, incident.closed_at or math.inf, kinds)
    found: list[Incident] = []
    if incident.is_outage:
        with contextlib.suppress(Unreadable):
            found, _ = await service.ledger.find(same_time, MOST)
    return {each.target: each for each in found if each.target in incident.members or incident.target in each.members}


def serves_again(service: Service, incident: Incident) -> str:
    """Say how many replicas serve, if the incident is a group's and stays open only until that has lasted."""
    group = service.view.groups.get(incident.target)
    if group is None or incident.closed_at is not None or incident.recovered_at is None:
        return ""
    return f"{group.count(Standing.SERVING):,} of {count(len(group.members), 'replica')} serving."
