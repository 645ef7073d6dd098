"""A Kubernetes Lease, so that only one replica of the watchdog restarts engines. Paging never waits for it.

The lease also carries the times of past restarts, so that the next holder goes on with the same budgets.
"""

import asyncio
import json
import logging
import secrets
import socket
from collections.abc import Callable
from contextlib import aclosing
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any

from ..config.discovery import KubernetesDiscovery
from .cluster import PodApi
from .source import DiscoveryError, Refused

DURATION, TRUSTED_FOR, RETRY = 15, 10, 2
NOTE = "vllm-watchdog/restarts"
Runs = dict[str, list[float]]
Share = Callable[[Runs, Runs], Runs]
log = logging.getLogger(__name__)


class Lease:
    def __init__(self, settings: KubernetesDiscovery, shard: int, share: Share) -> None:
        """`share` takes the restarts in the lease, and those in it before. It returns all that are known here."""
        digest = sha256(f"{settings.namespace} {settings.selector} {shard}".encode()).hexdigest()[:10]
        self.name, self.problem = f"vllm-watchdog-{digest}", ""
        self._settings, self._share = settings, share
        self._identity = f"{socket.gethostname()}-{secrets.token_hex(3)}"
        self._renewed_at = self._changed_at = float("-inf")
        self._seen: Any = None
        self._theirs: Runs = {}
        self._denied = False
        self._turn = asyncio.Lock()

    @property
    def held(self) -> bool:
        """An account that was never allowed leases acts alone."""
        return self._denied or asyncio.get_running_loop().time() - self._renewed_at < TRUSTED_FOR

    async def run(self) -> None:
        while True:
            await self.renew()
            await asyncio.sleep(RETRY)

    async def renew(self) -> bool:
        """Take or keep it, and write the restarts into it. Returns whether that has just succeeded."""
        async with self._turn:
            began = asyncio.get_running_loop().time()
            try:
                async with aclosing(PodApi(self._settings)) as api:
                    won = await self._claim(api, began)
                self._renewed_at, self._denied, self.problem = began if won else float("-inf"), False, ""
                return won
            except (DiscoveryError, ValueError, LookupError, TypeError, AttributeError) as error:
                status = error.status if isinstance(error, Refused) else 0
                self._denied = status == 403 and self._seen is None
                if status == 409:  # another replica wrote first
                    self._renewed_at = float("-inf")
                    return False
                effect = "replicas would each restart engines" if self._denied else "nothing is restarted"
                problem = f"The lease {self.name} cannot be used, so {effect}: {error}"
                if not self.problem:
                    log.warning("%s", problem)
                self.problem = problem
                return self._denied

    async def _claim(self, api: PodApi, now: float) -> bool:
        leases = f"/apis/coordination.k8s.io/v1/namespaces/{api.home}/leases"
        try:
            lease = json.loads(await api.call("GET", f"{leases}/{self.name}"))
        except Refused as refused:
            if refused.status != 404:
                raise
            lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": self.name}}
        spec, notes = lease.get("spec", {}), lease["metadata"].setdefault("annotations", {})
        if spec != self._seen:  # expiry is timed here, since the replicas' clocks may differ
            self._seen, self._changed_at = spec, now
        theirs = {str(scope): [float(at) for at in times] for scope, times in json.loads(notes.get(NOTE, "{}")).items()}
        mine = spec.get("holderIdentity") == self._identity
        before, self._theirs = self._theirs, {} if mine else theirs
        notes[NOTE] = json.dumps(self._share(self._theirs, before if spec.get("holderIdentity") and not mine else {}))
        if spec.get("holderIdentity") and not mine and now - self._changed_at < DURATION:
            return False
        renewed = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        lease["spec"] = {"holderIdentity": self._identity, "leaseDurationSeconds": DURATION, "renewTime": renewed}
        exists = "resourceVersion" in lease["metadata"]
        await api.call("PUT" if exists else "POST", f"{leases}/{self.name}" if exists else leases, lease)
        return True
