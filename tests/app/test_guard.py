import socket
from http.client import HTTPConnection
from urllib.parse import urlsplit

import psutil
import pytest
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient

from zoo.app.guard import Guard

UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "c2l4dGVlbiBieXRlIGtleQ==",
}
SOCKET = "/_nicegui_ws/socket.io/?EIO=4&transport=websocket"


@pytest.fixture
def ask(server):
    address = urlsplit(server.address)

    def status(path, **headers):
        connection = HTTPConnection(address.netloc, timeout=120)
        connection.request("GET", path.format(token=address.query.removeprefix("token=")), headers=headers)
        with connection.getresponse() as response:
            connection.close()
            return response.status

    return status


def test_only_the_token_opens_it(ask):
    assert ask("/?token={token}") == ask("/{token}/favicon.ico") == 200
    for path in (
        "/",
        "/?token=",
        "/?token=wrong",
        "/?token=%C3%A9",
        "/?token={token}0",
        "/favicon.ico",
        SOCKET,
    ):
        assert ask(path) == 401, path


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.org"},
        {"Host": "127.0.0.1.example.org"},
        {"Origin": "http://example.org"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_a_foreign_host_or_origin_is_refused_despite_the_token(ask, headers):
    assert ask("/?token={token}", **headers) == 403
    assert ask("/{token}" + SOCKET, **UPGRADE, **headers) == 403


def test_the_socket_needs_the_token(ask):
    assert ask("/{token}" + SOCKET, **UPGRADE) == 101
    assert ask(SOCKET, **UPGRADE) == 403


def test_a_tunnel_may_have_another_port(ask):
    assert ask("/?token={token}", Host="localhost:9000", Origin="http://localhost:9000") == 200


def test_no_address_gives_a_file(ask, server):
    (private := server.folder / "private.txt").write_text("not chosen")
    for path in ("/private.txt", str(private), "/../private.txt"):
        assert ask("/{token}" + path) == 404


def test_it_listens_on_loopback_alone(server):
    listening = [each for each in psutil.Process(server.pid).net_connections() if each.status == "LISTEN"]
    assert [each.laddr.ip for each in listening] == ["127.0.0.1"]


def test_the_ticket_given_to_a_browser_works_once():
    client = TestClient(Guard(PlainTextResponse("page"), "secret", "ticket"), "http://127.0.0.1")
    assert client.get("/?token=ticket").text == "page"
    assert client.get("/?token=ticket").status_code == 401


def test_a_port_in_use_is_named(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is in use" in cli("app", "--port", port, "--no-browser", status=2).err
