"""The calls made to a Kubernetes API server."""

import asyncio
import json
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import Any
from urllib.parse import quote

import httpx

from ..config.discovery import KubernetesDiscovery
from ..config.values import check_secret
from ..redact import clean
from ..text import rfc3339
from ..tls import client_context, trusting_nobody
from .pods import Pod
from .source import DiscoveryError, Refused
from .template import join_address

PAGE = 20  # pods in a reply: few enough to parse without holding up the loop
WATCH_SECONDS = 60  # the server then ends the watch, so a longer silence is a dead connection
LOG_LINES, REPLY_LIMIT = 3000, 2**22
_TIMEOUT = 15


class ExpiredError(Refused):
    """The server no longer has the history since that resource version."""


class PodApi:
    def __init__(self, settings: KubernetesDiscovery, selectors: Mapping[str, str] | None = None) -> None:
        """`selectors` pick the pods that are listed and watched."""
        self._settings = settings
        self._selectors = selectors or {}
        self._server = _server(settings)
        self._url = self._server + _pods_path(settings)
        self._tls = self._url.startswith("https:")
        try:
            trust = client_context(settings.ca_file) if self._tls else trusting_nobody()
        except ValueError as error:
            raise DiscoveryError(f"ca_file: {error}") from None
        self._client = httpx.AsyncClient(verify=trust, trust_env=False)

    async def aclose(self) -> None:
        await self._client.aclose()

    async def page(self, after: str) -> Any:
        async with self._get(_TIMEOUT, {"limit": str(PAGE), "continue": after}) as response:
            return json.loads(await response.aread())

    def watch(self, version: str) -> AbstractAsyncContextManager[httpx.Response]:
        query = {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": str(WATCH_SECONDS)}
        return self._get(WATCH_SECONDS + _TIMEOUT, {**query, "resourceVersion": version})

    @property
    def home(self) -> str:
        """The watchdog's own namespace, or else the one that it watches."""
        with suppress(OSError):
            return quote(self._settings.token_file.with_name("namespace").read_text().strip(), safe="")
        return quote(self._settings.namespace or "", safe="") if self._settings.namespace != "*" else "default"

    async def log(self, namespace: str, pod: str, container: str, *, previous: bool) -> bytes:
        query = {"container": container, "previous": str(previous).lower(), "tailLines": str(LOG_LINES)}
        return await self.call("GET", f"{_pod_path(namespace, pod)}/log", query=query)

    async def evict(self, namespace: str, pod: str, uid: str) -> None:
        """The uid keeps it from a replacement of the same name."""
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod, "namespace": namespace}}
        await self.call(
            "POST",
            f"{_pod_path(namespace, pod)}/eviction",
            eviction | {"deleteOptions": {"preconditions": {"uid": uid}}},
        )

    async def add_event(self, pod: Pod, reason: str, message: str, at: float) -> None:
        """Record a warning where `kubectl describe pod` shows it."""
        about = {"apiVersion": "v1", "kind": "Pod", "namespace": pod.namespace, "name": pod.name, "uid": pod.uid}
        event = {
            "metadata": {"generateName": f"{pod.name}-"},
            "involvedObject": about,
            "type": "Warning",
            "reason": reason,
            "message": message,
            "source": {"component": "vllm-watchdog"},
            "firstTimestamp": rfc3339(at),
            "lastTimestamp": rfc3339(at),
            "count": 1,
        }
        await self.call("POST", f"/api/v1/namespaces/{quote(pod.namespace, safe='')}/events", event)

    async def call(self, method: str, path: str, body: Any = None, query: dict[str, str] | None = None) -> bytes:
        """Returns the last REPLY_LIMIT bytes of the reply."""
        data = bytearray()
        try:
            async with (
                asyncio.timeout(_TIMEOUT),
                self._send(method, self._server + path, _TIMEOUT, query, body) as reply,
            ):
                async for chunk in reply.aiter_bytes():
                    data += chunk
                    del data[:-REPLY_LIMIT]
        except (httpx.HTTPError, TimeoutError) as error:
            raise DiscoveryError(f"the API server does not answer ({type(error).__name__})") from None
        return bytes(data)

    def _get(self, patience: float, query: dict[str, str]) -> AbstractAsyncContextManager[httpx.Response]:
        return self._send("GET", self._url, patience, {**self._selectors, **query})

    @asynccontextmanager
    async def _send(
        self, method: str, url: str, patience: float, query: dict[str, str] | None, body: Any = None
    ) -> AsyncIterator[httpx.Response]:
        async with self._client.stream(
            method,
            url,
            params=query,
            json=body,
            headers=self._credentials(),
            timeout=httpx.Timeout(_TIMEOUT, read=patience),
        ) as response:
            if not response.is_success:
                await response.aread()
                try:
                    message = response.json()["message"]
                except (ValueError, LookupError, TypeError):
                    message = response.reason_phrase
                raise refusal(response.status_code, message)
            yield response

    def _credentials(self) -> dict[str, str]:
        path = self._settings.token_file
        if not self._tls and "token_file" not in self._settings.model_fields_set:
            return {}  # `kubectl proxy` needs none, and the pod's own token never travels in the clear
        try:
            return {"Authorization": f"Bearer {check_secret(path.read_text())}"}
        except OSError as error:
            raise DiscoveryError(f"cannot read the token_file {path}: {error.strerror}") from None


def refusal(code: object, message: object) -> DiscoveryError:
    return (ExpiredError if code == 410 else Refused)(code, clean(f"the API server answers {code}: {message}", 400))


async def events(response: httpx.Response) -> AsyncIterator[Any]:
    """Split at newlines only: `aiter_lines` also splits at characters that an annotation may hold."""
    rest = b""
    async for chunk in response.aiter_bytes():
        *lines, rest = (rest + chunk).split(b"\n")
        for line in filter(bytes.strip, lines):
            yield json.loads(line)
            await asyncio.sleep(0)
    if rest.strip():
        yield json.loads(rest)


def _server(settings: KubernetesDiscovery) -> str:
    if settings.api_server:
        return settings.api_server.rstrip("/")
    if host := os.environ.get("KUBERNETES_SERVICE_HOST"):
        return f"https://{join_address(host, int(os.environ.get('KUBERNETES_SERVICE_PORT') or 443))}"
    raise DiscoveryError("this is not a Kubernetes pod; set api_server, token_file and ca_file")


def _pod_path(namespace: str, pod: str) -> str:
    return f"/api/v1/namespaces/{quote(namespace, safe='')}/pods/{quote(pod, safe='')}"


def _pods_path(settings: KubernetesDiscovery) -> str:
    try:
        namespace = settings.namespace or settings.token_file.with_name("namespace").read_text().strip()
    except OSError:
        raise DiscoveryError("the watchdog's own namespace is unknown; set namespace") from None
    return "/api/v1/pods" if namespace == "*" else f"/api/v1/namespaces/{quote(namespace, safe='')}/pods"
