"""From the targets' snapshots to the fleet's view, and to the incidents that must page.

Nothing here touches a network, a disk or a clock. The service and the backtest both call this code.

snapshots → members and their standing → gateways' routes → groups → incidents → candidates → pages
"""

from .cover import Candidate, Failure, Page, choose_pages, covered_by
from .fleet import Fleet, FleetView
from .group import Group, name_of
from .member import Member, Standing, peers_of_failing, standing
from .rollouts import Rollouts
from .routes import backends, ways
from .siblings import sibling_speeds

__all__ = [
    "Candidate",
    "Failure",
    "Fleet",
    "FleetView",
    "Group",
    "Member",
    "Page",
    "Rollouts",
    "Standing",
    "backends",
    "choose_pages",
    "covered_by",
    "name_of",
    "peers_of_failing",
    "sibling_speeds",
    "standing",
    "ways",
]
