"""Scripted HTTP for all four SDKs, through respx."""

import asyncio
import json
import ssl

import httpx
import httpx2
import pytest
import respx
from respx.mocks import HTTPCoreMocker

import thinkmeter
from tests.bodies import CONTENT_TYPES, Body
from tests.sdks import CLIENTS, PATHS, run

STALL = object()


class BothCores(HTTPCoreMocker):
    """Stock respx patches only httpcore, and three of the SDKs send through httpcore2."""

    name = "httpcore and httpcore2"
    targets = (*HTTPCoreMocker.targets, *(name.replace("httpcore.", "httpcore2.") for name in HTTPCoreMocker.targets))


class Pieces(httpx.SyncByteStream, httpx.AsyncByteStream):
    """A body that arrives piece by piece. An exception among them is raised, and a function is called."""

    def __init__(self, pieces):
        self.pieces = pieces

    def __iter__(self):
        for piece in self.pieces:
            if isinstance(piece, BaseException):
                raise piece
            if callable(piece):
                piece()
            else:
                yield piece

    async def __aiter__(self):
        for piece in self:
            if piece is STALL:
                await asyncio.sleep(60)
            await asyncio.sleep(0)
            yield piece


class Network:
    def __init__(self):
        self.requests = []
        self.script = []

    def answers(self, *script):
        """Each request gets the next answer, and the last one repeats. An exception is raised."""
        self.script = list(script)
        self.requests.clear()

    def serves(self, path):
        self.answers(answer_for(path))

    def sent(self, index=-1):
        return json.loads(self.requests[index].content)

    def respond(self, request):
        self.requests.append(request)
        answer = self.script.pop(0) if len(self.script) > 1 else self.script[0]
        if isinstance(answer, BaseException):
            raise answer
        status, headers, pieces = answer
        return httpx.Response(status, headers=headers, stream=Pieces(pieces))


def whole(body, status=200, **headers):
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    return status, {"content-type": "application/json", "retry-after-ms": "1"} | headers, [content]


def streamed(frame, events, **headers):
    pieces = [frame(event) if isinstance(event, dict | str) else event for event in events]
    return 200, {"content-type": CONTENT_TYPES[frame]} | headers, pieces


def answer_for(path):
    return streamed(path.frame, path.body.events) if path.frame else whole(path.body.whole)


def transport_error(path, name):
    """An exception of the HTTP library that the path's SDK uses."""
    return getattr(httpx if path.client == "ollama" else httpx2, name)("The network failed")


@pytest.fixture
def network(monkeypatch):
    monkeypatch.setattr(ssl.SSLContext, "load_verify_locations", lambda *_, **__: None)  # 30 ms for each new client
    network = Network()
    with respx.mock(using=BothCores.name, assert_all_called=False) as router:
        router.route().mock(side_effect=network.respond)
        network.router = router
        yield network


@pytest.fixture
def measure(network, calls):
    """The one Call that a path makes when it gets that answer: a whole body, a list of events, or any answer."""

    def measure(name, answer=None, send=None, **client_options):
        path = PATHS[name]
        if answer is None or isinstance(answer, Body):
            answer = answer_for(path._replace(body=answer or path.body))
        elif not isinstance(answer, tuple):
            answer = streamed(path.frame, answer) if isinstance(answer, list) else whole(answer)
        network.answers(answer)
        calls.clear()
        client = thinkmeter.wrap(CLIENTS[path.client](**client_options))
        run(path._replace(send=send or path.send), client)
        [call] = calls
        return call

    return measure
