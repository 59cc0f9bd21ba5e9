"""Who may see and command a run: whoever has the link, from the page itself."""

import ipaddress
import secrets
import socket
from urllib.parse import urlsplit

import cv2

from simreal_ros.dashboard.address import Address, mdns_name


class Access:
    """The token is made here, and leaves this process only in ``link``."""

    def __init__(self, address: Address) -> None:
        self._token = secrets.token_urlsafe(16)
        self._names = {"localhost", address.host, socket.gethostname().lower(), mdns_name()}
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
        return secrets.compare_digest(token.encode(), self._token.encode())

    def qr_code(self) -> bytes:
        """The link as a PNG, for a phone's camera."""
        modules = cv2.QRCodeEncoder.create().encode(self.link)
        return cv2.imencode(".png", modules.repeat(6, axis=0).repeat(6, axis=1))[1].tobytes()

    def _is_this_computer(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._names or bool(ipaddress.ip_address(name))
        except ValueError:
            return False
