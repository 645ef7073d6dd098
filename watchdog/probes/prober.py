"""The probes of one server, wired together."""

from ..clock import Clock
from ..config import Target
from ..observations import Server
from .client import Client
from .connections import Connections
from .destinations import Destinations
from .health import HealthProbe
from .http import Endpoint
from .models import Models
from .pause import PauseProbe
from .recognition import Identity
from .scraper import Scraper


class Prober:
    def __init__(self, target: Target, connections: Connections, clock: Clock) -> None:
        self.client = Client(Endpoint(target, connections), clock)
        self.identity = Identity(self.client, target)
        self.destinations = Destinations(self.client, self.identity, target.url or "")
        self.models = Models(self.client)
        self.scraper = Scraper(self.client, self.identity, self.models, target, connections)
        self.health = HealthProbe(self.client, self.identity)
        self.pause = PauseProbe(self.client, self.identity)

    def describe(self) -> Server:
        return self.identity.describe(remote_page=self.scraper.remote_page)
