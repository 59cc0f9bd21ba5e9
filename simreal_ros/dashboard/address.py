"""Where the page listens."""

import errno
import ipaddress
import socket
from dataclasses import dataclass
from urllib.parse import urlsplit

from simreal_ros.errors import InputError

_USUAL_PORTS = range(8400, 8500)


@dataclass(frozen=True)
class Address:
    """Without a ``port``, the first free one of the usual ports is taken."""

    host: str
    port: int | None = None

    @classmethod
    def parse(cls, text: str) -> "Address":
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

    def published(self, listener: socket.socket) -> "Address":
        """What a browser should ask for. On every interface, that is the computer's mDNS name."""
        bound, port, *_ = listener.getsockname()
        everywhere = ipaddress.ip_address(bound).is_unspecified
        return Address(mdns_name() if everywhere else self.host, port)


def mdns_name() -> str:
    return f"{socket.gethostname().lower().partition('.')[0]}.local"


def is_loopback(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback
