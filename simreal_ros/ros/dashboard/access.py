"""Where the page listens, and who may use it: whoever has the link, from the page itself."""

import errno
import ipaddress
import secrets
import socket
from dataclasses import dataclass
from urllib.parse import urlsplit

from simreal_ros.common.errors import InputError

_USUAL_PORTS = range(8400, 8500)


@dataclass(frozen=True)
class ListenAddress:
    """A host and a port to listen on. Without a ``port``, the first free one from 8400 is taken."""

    host: str
    port: int | None = None

    @classmethod
    def parse(cls, text: str) -> "ListenAddress":
        """Reads ``HOST`` or ``HOST:PORT``, and raises ``InputError`` for anything else."""
        try:
            parts = urlsplit(f"//{text}")
            if parts.hostname and parts.netloc == text and "@" not in text:
                return cls(parts.hostname, parts.port)
        except ValueError:
            pass
        raise InputError(
            f"'dashboard_address' is '{text}': give HOST or HOST:PORT, with a port up to 65535, "
            "as in 127.0.0.1:8400 or [::1]:8400"
        )

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port is None else f"{host}:{self.port}"

    def listen(self) -> socket.socket:
        """Opens a listening socket, or raises ``InputError`` with the reason why it cannot."""
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        for port in _USUAL_PORTS if self.port is None else [self.port]:
            try:
                return socket.create_server((self.host, port), family=family)
            except (OSError, TypeError) as error:  # the latter for a name that cannot be encoded
                if getattr(error, "errno", None) != errno.EADDRINUSE:
                    reason = str(getattr(error, "strerror", error)).partition(" (while")[0]
                    raise InputError(
                        f"the live page cannot listen on {self}: {reason}. Give "
                        "'dashboard_address' one of this computer's addresses, and a port from 1024"
                    ) from error
        raise InputError(
            f"the live page cannot listen on {self}: the port is in use. Name another in "
            "'dashboard_address', or leave the port out to get a free one"
        )

    def published(self, listener: socket.socket) -> "ListenAddress":
        """What a browser should ask for. On every interface, that is the computer's mDNS name."""
        bound, port, *_ = listener.getsockname()
        everywhere = ipaddress.ip_address(bound).is_unspecified
        return ListenAddress(_mdns_name() if everywhere else self.host, port)


def _mdns_name() -> str:
    """This computer's name on the local network, such as ``bench.local``."""
    return f"{socket.gethostname().lower().partition('.')[0]}.local"


def is_loopback(listener: socket.socket) -> bool:
    """Whether only this computer can reach the socket."""
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


class Access:
    """Checks each request's token, host and origin.

    The token is made here, and leaves this process only in ``link``.
    """

    def __init__(self, address: ListenAddress) -> None:
        self._token = secrets.token_urlsafe(16)
        self._names = {"localhost", address.host, socket.gethostname().lower(), _mdns_name()}
        self.link = f"http://{address}/?token={self._token}"

    def foreign(self, host: str, origin: str | None) -> str:
        """Why a request with these headers is from another site; empty if it is not.

        A site that has pointed its own name at this computer (DNS rebinding) shares the page's
        origin, but cannot hide that name.
        """
        if not self._is_this_computer(host):
            return "the page is not served under this name: use the link that the run printed"
        if origin is not None and origin.partition("://")[2].lower() != host.lower():
            return "the request comes from a page of another origin"
        return ""

    def admits(self, token: str) -> bool:
        """Whether the token is this page's. The comparison takes constant time."""
        return secrets.compare_digest(token.encode(), self._token.encode())

    def _is_this_computer(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._names or bool(ipaddress.ip_address(name))
        except ValueError:
            return False
