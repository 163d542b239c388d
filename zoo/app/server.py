"""Serving the page on this machine alone."""

import secrets
import socket
import threading
import webbrowser
from contextlib import suppress

from zoo.errors import UserError
from zoo.garbage_collection import pause_collector

HOST = "127.0.0.1"


def serve(port: int, opens_browser: bool) -> None:
    """Runs until Ctrl-C. Port 0 is any free one."""
    try:
        listener = socket.create_server((HOST, port))
    except (OSError, OverflowError):
        raise UserError(
            f"Port {port} is in use or not allowed. Choose another --port, or leave it out."
        ) from None
    home = f"http://{HOST}:{listener.getsockname()[1]}/?token="
    # Other users can read a browser's command line, so the ticket in it works only once.
    token, ticket = secrets.token_hex(24), secrets.token_hex(24) if opens_browser else None
    print(f"Open {home}{token}\nCtrl-C stops the app.", flush=True)
    if ticket:  # the browser starts while the server loads, and its request waits at the socket
        threading.Thread(target=webbrowser.open, args=[home + ticket], daemon=True).start()

    with pause_collector(freeze=True):  # it saves a seventh of the start
        import uvicorn

        from zoo.app.guard import Guard
        from zoo.app.page import web_app
    guarded = Guard(web_app(token), token, ticket)
    config = uvicorn.Config(guarded, log_level="warning", ws="wsproto", timeout_graceful_shutdown=2)
    with listener, suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
