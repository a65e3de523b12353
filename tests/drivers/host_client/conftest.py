from uuid import uuid4

import pytest

from fakes.hosts import Client, Proxy, Served


@pytest.fixture(scope="session")
def host(tmp_path_factory):
    """A host with no workers: it takes payment and queues the work, so no browser starts."""
    with Served(tmp_path_factory.mktemp("host"), "--workers", 0) as served:
        yield served


@pytest.fixture
def proxy(host):
    with Proxy(host) as proxy:
        yield proxy


@pytest.fixture
def client(tmp_path, host, proxy):
    """It has $10 and a ready build for a game of its own, behind the proxy."""
    client = Client(tmp_path / "client", proxy, uuid4().hex)
    host.fund(client.game, 1000)
    client.upload()
    return client
