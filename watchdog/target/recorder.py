"""The recent past of one target: readings for its charts, a recording for replay, and its last metrics page."""

from collections.abc import Callable

from ..detection import Assessment, State
from ..observations import Observation, Scrape
from .history import History
from .last_page import LastPage
from .probe_loop import ProbeLoop
from .recording import Recording
from .scale import Scale


class Recorder:
    def __init__(self, looks_back: Callable[[float], float]) -> None:
        self.history = History()
        self.recording = Recording(looks_back)
        self.last_page = LastPage()

    def fit(self, scale: Scale) -> None:
        self.history.scale = scale
        self.recording.scale = scale

    def note(self, observation: Observation, latest: Assessment, probes: ProbeLoop | None) -> None:
        self.history.note(observation, latest)
        if isinstance(observation, Scrape) and probes and (page := probes.prober.scraper.take_page()):
            # A hang's page is kept whole.
            scale = Scale(0) if latest.verdict.state is State.STALLED else self.history.scale
            self.last_page.offer(page, observation.at, probes.prober.identity.profile.kind, scale)
