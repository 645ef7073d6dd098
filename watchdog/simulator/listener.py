"""Serves a simulator over real HTTP, closing the port when its process is meant to be gone."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator, Awaitable, Callable

import uvicorn
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.server import ServerState

from .routes import answer
from .server import Simulator


class Listener:
    def __init__(self, sim: Simulator, port: int = 0, host: str = "127.0.0.1") -> None:
        self._sim = sim
        self._socket = self._bind((host, port))
        self._address = self._socket.getsockname()
        self.url = f"http://{host}:{self._address[1]}"

    @staticmethod
    def _bind(address: tuple[str, int]) -> socket.socket:
        """Bound and not listening, as a loading vLLM is: connections are refused."""
        bound = socket.socket()
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        bound.bind(address)
        return bound

    async def run(self) -> None:
        changed = asyncio.Event()
        self._sim.on_listening = changed.set

        async def until(listening: bool) -> None:
            while self._sim.listening != listening:
                changed.clear()
                await changed.wait()

        with contextlib.ExitStack() as cleanup:
            cleanup.callback(lambda: self._socket.close())
            while True:
                await until(True)
                async with serving(self._handle, self._socket):
                    await until(False)
                self._socket = self._bind(self._address)

    async def _handle(self, request: Request, body: bytes) -> Response:
        reply = await answer(self._sim, request.method, request.url.path, request.headers, body)
        if isinstance(reply.body, bytes):
            return Response(reply.body, reply.status, media_type=reply.content_type)
        return StreamingResponse(reply.body, reply.status, media_type=reply.content_type)


@contextlib.asynccontextmanager
async def serving(handle: Callable[[Request, bytes], Awaitable[Response]], port: socket.socket) -> AsyncIterator[None]:
    """A client that leaves ends its request, and the end of this cuts every connection."""

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        async def respond(body: bytes) -> None:
            await (await handle(request, body))(scope, receive, send)

        request = Request(scope, receive)
        with contextlib.suppress(ClientDisconnect):
            work = asyncio.create_task(respond(await request.body()))
            await receive()  # which returns when the reply is whole, or the client has gone
            work.cancel()

    config, state = uvicorn.Config(app, lifespan="off", ws="none", log_config=None, access_log=False), ServerState()
    server = await asyncio.get_running_loop().create_server(lambda: H11Protocol(config, state, {}), sock=port)
    try:
        yield
    finally:
        server.close()
        for connection in list(state.connections):
            connection.transport.abort()
