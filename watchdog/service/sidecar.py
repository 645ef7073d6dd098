"""What a sidecar does apart: it must never keep vLLM from serving, nor page for the end of its own pod."""

import contextlib
from collections.abc import Iterable
from pathlib import Path

from ..clock import Clock
from ..detection import reasons
from ..observations import Drain, RefusedSettings
from ..target import Runner

MARKER = "terminating"  # the sidecar's preStop hook makes this file, which takes no time and no token


class Sidecar:
    def __init__(self, state_dir: Path | None, clock: Clock) -> None:
        self._marker = state_dir and state_dir / MARKER
        self._clock = clock
        if self._marker:
            with contextlib.suppress(OSError):  # the hook runs too when only the sidecar is restarted
                self._marker.unlink()

    def brief(self, runners: Iterable[Runner], refused: str) -> None:
        """Tell the judges that the pod is going, and which of the watchdog's settings were `refused`."""
        is_marked = False
        with contextlib.suppress(OSError):
            is_marked = self._marker is not None and self._marker.exists()
        for runner in runners:
            latest, pod = runner.snapshot.assessment, runner.sources.pod
            if latest.refused_settings != refused:
                runner.observe(RefusedSettings(self._clock.now(), refused))
            if (is_marked or (pod and pod.leaving)) and latest.verdict.meaning is not reasons.DRAINING:
                runner.observe(Drain(self._clock.now()))
