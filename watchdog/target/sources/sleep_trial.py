"""Lets an idle llama.cpp fall asleep, where its command line cannot be read.

Every probe puts its sleep off, and no route tells whether or when it would sleep. So it is left alone for ever longer
gaps. A gap in which it sleeps is kept. If it sleeps in none, it is probed as any other server.
"""

from ...detection import Assessment, State
from ...policy import UNUSED_FOR
from ...probes.recognition import Identity
from .base import Source

GAPS = (70, 130, 310, 610)  # a little above the round figures that people set
READ_WITHIN = 5


class SleepTrial(Source):
    def __init__(self, identity: Identity) -> None:
        self._identity = identity
        self._process = 0
        self._failed = 0  # gaps that were too short
        self._gap_began = 0.0
        self._gap_ended: float | None = None  # until a read has shown whether a user came in it
        self._slept_at = 0.0

    def run(self, latest: Assessment) -> None:
        identity = self._identity
        if latest.restarts != self._process:
            self._process = latest.restarts
            self._failed = 0
        if latest.verdict.state is State.SLEEPING:
            self._slept_at = latest.at
        if self._gap_ended is not None and latest.at > self._gap_ended + READ_WITHIN:
            self._failed += latest.used_at < self._gap_began
            self._gap_began, self._gap_ended = self._gap_ended, None
        if not identity.trial_gap:
            self._gap_began = latest.at
        unused = latest.at - max(latest.used_at, latest.began, self._slept_at) >= UNUSED_FOR
        unknown = identity.profile.reader == "slots" and not identity.command_is_read and self._failed < len(GAPS)
        identity.trial_gap = GAPS[self._failed] if unknown and unused and latest.verdict.state is State.HEALTHY else 0

    def stayed_awake(self, at: float) -> None:
        """A canary has passed."""
        if self._identity.trial_gap and at - self._gap_began > self._identity.trial_gap / 2:
            self._gap_ended = at
