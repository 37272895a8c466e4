"""Listen on loopback, and run until interrupted."""

import os
import socket
import sys
import threading
import webbrowser
from collections.abc import Callable
from contextlib import closing, suppress

import uvicorn

from cytoteach.app.guard import Guard
from cytoteach.app.launch import Launch
from cytoteach.app.routes import application
from cytoteach.app.session import Session
from cytoteach.errors import CytoteachError

DEFAULT_PORT = 8731


def run(launch: Launch, *, port: int | None, browser: bool, announce: Callable[[str], None]) -> None:
    """Serve the app. `announce` gets its address once it listens."""
    with listening(port) as listener, closing(Session(launch)) as session, suppress(KeyboardInterrupt):
        guard = Guard(application(session))
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/?token="
        announce(address + guard.token)
        if browser and _has_screen():
            threading.Thread(target=webbrowser.open, args=(f"{address}{guard.ticket}",), daemon=True).start()
        server_for(guard).run([listener])


def server_for(guard: Guard) -> uvicorn.Server:
    """A server that logs no address, since each holds the token."""
    return uvicorn.Server(
        uvicorn.Config(
            guard, ws="none", lifespan="off", log_level="error", access_log=False, timeout_graceful_shutdown=2
        )
    )


def listening(port: int | None) -> socket.socket:
    """A socket on `port`. Without one, the default port gives way to a free one."""
    try:
        listener = socket.create_server(("127.0.0.1", DEFAULT_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return listening(0)
        raise CytoteachError(
            f"Port {port} cannot be used ({os.strerror(error.errno or 0)}); "
            "choose another, or leave out --port."
        ) from error
    # Else each answer waits 40 ms between its header and its body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _has_screen() -> bool:
    """Over SSH, `webbrowser` would start a text browser in the terminal."""
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
