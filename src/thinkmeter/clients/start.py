"""Deciding whether a request is metered, and starting its tap."""

from thinkmeter import meter
from thinkmeter.clients.batch_tap import BatchTap
from thinkmeter.clients.hooks import Tags
from thinkmeter.clients.providers import Site
from thinkmeter.clients.tap import Tap
from thinkmeter.wire.request import Params, Request
from thinkmeter.wire.routes import Route, route_of


def start_tap(client: object, tags: Tags, site: Site, method: str, url: str, params: Params) -> Tap | None:
    path = url.partition("?")[0]
    route = route_of(method, path)
    if not isinstance(route, Route):
        if route is not None:
            meter.record_unmetered(site.provider, route.endpoint)
        return None
    meter.catch_up()
    if route.kind == "batch":
        return BatchTap(client, site, route, Request(), tags)
    request = route.reader.read_request(params, path) if route.kind == "create" else Request()
    return Tap(client, site, route, request, tags)
