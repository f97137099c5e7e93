"""The address of an MQTT broker, with its login and its certificate."""

import os
import re
import ssl
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from leafcheck.errors import LeafcheckError

_PORTS = {"mqtt": 1883, "mqtts": 8883}


@dataclass(frozen=True)
class Broker:
    scheme: str
    host: str
    port: int
    prefix: str  # of every topic
    user: str | None = None
    password: str | None = field(default=None, repr=False)
    tls: ssl.SSLContext | None = None

    @classmethod
    def from_url(cls, url: str) -> "Broker":
        """An error never repeats `url`, which may hold a password."""
        try:
            parts = urlsplit(url)
            port, prefix = parts.port or _PORTS[parts.scheme], parts.path.strip("/") or "leafcheck"
            if parts.scheme not in _PORTS or re.search("[?#]", url) or not parts.hostname:
                raise ValueError
            if not re.fullmatch(r"[\w./-]+", prefix):
                raise ValueError
            parts.hostname.encode("idna")
            url.encode()
        except (ValueError, KeyError):
            raise LeafcheckError(
                "cannot read the broker's address: write mqtt://[USER@]HOST[:PORT], or mqtts:// "
                "for TLS, and put any password in LEAFCHECK_MQTT_PASSWORD"
            ) from None
        password = unquote(parts.password or "") or os.environ.get("LEAFCHECK_MQTT_PASSWORD")
        user = unquote(parts.username or "") or None
        if password and not user:
            raise LeafcheckError("a broker's password needs its user: write mqtt://USER@HOST")
        tls = _tls() if parts.scheme == "mqtts" else None
        return cls(parts.scheme, parts.hostname, port, prefix, user, password, tls)

    def __str__(self) -> str:
        return f"{self.scheme}://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"


def _tls() -> ssl.SSLContext:
    authority = os.environ.get("LEAFCHECK_MQTT_CA")
    try:
        context = ssl.create_default_context(cafile=authority or None)
    except OSError as error:
        raise LeafcheckError(
            f"LEAFCHECK_MQTT_CA must name a certificate in PEM form, and {authority} is not one"
        ) from error
    if authority:  # Python 3.13 refuses one made as `man mosquitto-tls` says, which lacks keyUsage
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context
