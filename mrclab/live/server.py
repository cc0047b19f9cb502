"""HTTP on loopback, for whoever holds this run's token. Students share machines."""

import errno
import hmac
import json
import re
import secrets
import socketserver
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any, Protocol
from urllib.parse import parse_qs

from mrclab.errors import InputError, MrclabError
from mrclab.live.driver import BusyError

ADDRESS = "127.0.0.1"
# Any port, since `ssh -L` may forward from another. Any other name could be an attacker's, pointed here.
OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?", re.IGNORECASE)
MAX_BODY_BYTES = 64 * 1024


class Site(Protocol):
    def html(self, nonce: str) -> str: ...
    def state(self, flow: str) -> dict[str, Any]: ...
    def act(self, body: bytes) -> None: ...


class Server(socketserver.ThreadingTCPServer):
    """It takes its port when it is made, so that a busy one is found before the lab boots."""

    daemon_threads = True
    allow_reuse_address = sys.platform != "win32"  # where that would let another program share the port
    request_queue_size = 32
    site: Site

    def __init__(self, port: int) -> None:
        self.token = secrets.token_urlsafe(18)
        try:
            super().__init__((ADDRESS, port), _Handler)
        except OSError as error:
            cause = "it is in use" if error.errno == errno.EADDRINUSE else str(error.strerror).lower()
            raise InputError(
                f"the live page cannot listen on port {port}: {cause}. Choose another with --port, or use --no-page."
            ) from None

    @property
    def url(self) -> str:
        return f"http://{ADDRESS}:{self.server_address[1]}/?token={self.token}"

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # a browser that went away is no news at the prompt
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 10

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        path, _, text = self.path.partition("?")
        query = {key: values[0] for key, values in parse_qs(text).items()}
        if not self._admit(query.get("token", "") if path == "/" else self.headers.get("X-Token", "")):
            return
        if path == "/":
            nonce = secrets.token_urlsafe(12)
            policy = (
                f"script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; connect-src 'self'; img-src data:; "
            )
            self._send(HTTPStatus.OK, self.server.site.html(nonce), "text/html", policy)
        elif path == "/state":
            try:
                self._send_json(self.server.site.state(query.get("flow", "")))
            except BusyError:
                self._send_json({"busy": True})
            except MrclabError as error:
                self._send(HTTPStatus.INTERNAL_SERVER_ERROR, str(error))
        else:
            self._send(HTTPStatus.NOT_FOUND, "There is no such page.")

    def do_POST(self) -> None:
        if not self._admit(self.headers.get("X-Token", "")):
            return
        length = self.headers.get("Content-Length", "")
        if self.path != "/action":
            self._send(HTTPStatus.NOT_FOUND, "There is no such page.")
        elif not re.fullmatch(r"[0-9]{1,9}", length) or int(length) > MAX_BODY_BYTES:
            self._send(HTTPStatus.BAD_REQUEST, f"Give a Content-Length of at most {MAX_BODY_BYTES}.")
        else:
            try:
                self.server.site.act(self.rfile.read(int(length)))
                self._send_json({})
            except InputError as error:
                self._send(HTTPStatus.BAD_REQUEST, str(error))
            except MrclabError as error:
                self._send(HTTPStatus.SERVICE_UNAVAILABLE, str(error))

    def _admit(self, token: str) -> bool:
        host = self.headers.get("Host", "")
        # Browsers leave Origin out of a page's own GET, and never out of a POST.
        origins = [f"http://{host}", *([None] if self.command == "GET" else [])]
        if not OWN_HOST.fullmatch(host) or self.headers.get("Origin") not in origins:
            refusal = "This lab answers only its own page, opened at 127.0.0.1 or localhost."
        elif not hmac.compare_digest(token.encode(errors="replace"), self.server.token.encode()):
            refusal = "The token is missing, or is another run's. Open the whole address that `mrclab topo` printed."
        else:
            return True
        self._send(HTTPStatus.FORBIDDEN, refusal)
        return False

    def _send_json(self, data: object) -> None:
        self._send(HTTPStatus.OK, json.dumps(data, separators=(",", ":")), "application/json")

    def _send(self, status: HTTPStatus, text: str, kind: str = "text/plain", policy: str = "") -> None:
        body = text.encode(errors="replace")
        self.send_response(status)
        for name, value in {
            "Content-Type": f"{kind}; charset=utf-8",
            "Content-Length": str(len(body)),
            "Content-Security-Policy": f"{policy}default-src 'none'; frame-ancestors 'none'; base-uri 'none'",
            "Cache-Control": "no-store",
            "Referrer-Policy": "same-origin",
            "X-Content-Type-Options": "nosniff",
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
