import ssl

import pytest

from bias_agent.providers import conversation
from tests.support.wire_servers.routes import ROUTES


@pytest.fixture(params=ROUTES)
def route(request):
    return request.param


@pytest.fixture
def llm(route, monkeypatch):
    """Stands in for the plain scripted server, so that `chat` talks to each provider in turn."""
    monkeypatch.setattr(conversation, "FIRST_WAIT", 0)
    # The servers speak plain HTTP, and each new client would spend most of a test reading certificates.
    for loader in ("load_verify_locations", "set_default_verify_paths"):
        monkeypatch.setattr(ssl.SSLContext, loader, lambda *arguments, **options: None)
    with ROUTES[route].server() as server:
        for name, value in ROUTES[route].environment(server).items():
            monkeypatch.setenv(name, value)
        yield server
    assert server.faults == []
