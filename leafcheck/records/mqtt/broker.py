"""A connection to an MQTT broker, which is made again whenever it is lost."""

import os
import re
import ssl
import sys
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from leafcheck.errors import LeafcheckError

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_LONGEST_RETRY = 30  # seconds between attempts to connect
_MOST_QUEUED = 200  # messages that wait in memory for a slow broker; the log holds the rest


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
        return ssl.create_default_context(cafile=authority or None)
    except OSError as error:
        raise LeafcheckError(
            f"LEAFCHECK_MQTT_CA must name a certificate in PEM form, and {authority} is not one"
        ) from error


class Connection:
    """It keeps a retained "online" or "offline" at `status_topic`.

    The callbacks run on its own thread. Sessions are clean: the logs, not the broker, remember.
    """

    def __init__(
        self,
        broker: Broker,
        status_topic: str,
        subscriptions: list[str],
        on_message: Callable[[MQTTMessage], None],
        notify: Callable[[str], None],
    ) -> None:
        self.ready = False  # connected and subscribed
        self.refusal: str | None = None  # a failure that trying again will not mend
        self._broker, self._status_topic, self._subscriptions = broker, status_topic, subscriptions
        self._on_message = on_message
        self._notify, self._state, self._closing = notify, "", False
        # Two boards may share a host name, and a broker drops the first of two equal ids.
        client = self._client = Client(CallbackAPIVersion.VERSION2, f"lc{uuid.uuid4().hex[:20]}")
        client.on_connect, client.on_connect_fail = self._answered, self._unreachable
        client.on_subscribe, client.on_disconnect = self._subscribed, self._lost
        client.on_message = self._heard
        client.username_pw_set(broker.user, broker.password)
        if broker.tls:
            client.tls_set_context(broker.tls)
        client.will_set(status_topic, "offline", qos=1, retain=True)
        client.reconnect_delay_set(1, _LONGEST_RETRY)
        client.max_queued_messages_set(_MOST_QUEUED)
        client.connect_async(broker.host, broker.port)

    def start(self) -> None:
        self._client.loop_start()

    def publish(self, topic: str, payload: str | bytes, *, retain: bool = False) -> bool:
        """Whether it is on its way."""
        return self.ready and not self._client.publish(topic, payload, qos=1, retain=retain).rc

    def close(self) -> None:
        self._closing = True
        last = self._client.publish(self._status_topic, "offline", qos=1, retain=True)
        if not last.rc:
            last.wait_for_publish(2)
        self._client.disconnect()

    def _answered(self, client: Client, _data: Any, _flags: Any, code: ReasonCode, _: Any) -> None:
        if not code.is_failure:
            client.subscribe([(topic, 1) for topic in (*self._subscriptions, self._status_topic)])
        elif code in ("Not authorized", "Bad user name or password"):
            self._refused("it refused the login; check the user and LEAFCHECK_MQTT_PASSWORD")
        else:
            self._tell(f"the broker {self._broker} answers '{code}'; trying again")

    def _subscribed(self, _c: Client, _d: Any, _id: int, codes: list[ReasonCode], _: Any) -> None:
        if any(code.is_failure for code in codes):
            self._refused(f"it does not let this user read {self._broker.prefix}/#")
            return
        self.ready, self.refusal = True, None
        self.publish(self._status_topic, "online", retain=True)
        self._tell(f"connected to the broker {self._broker}")

    def _heard(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        if message.topic != self._status_topic:
            self._on_message(message)
        elif message.payload == b"offline" and not (message.retain or self._closing):
            # The broker has only now given up on this program's last connection.
            self.publish(self._status_topic, "online", retain=True)

    def _unreachable(self, *_: object) -> None:
        error = sys.exc_info()[1]  # paho calls this while it handles the error
        if isinstance(error, ssl.SSLCertVerificationError):
            self._refused(
                f"its certificate is not trusted ({error.verify_message}); "
                "set LEAFCHECK_MQTT_CA to the certificate that signed it"
            )
        else:
            cause = getattr(error, "strerror", None) or error
            self._tell(f"cannot reach the broker {self._broker} ({cause}); trying again")

    def _lost(self, *_: object) -> None:
        was_ready, self.ready = self.ready, False
        if was_ready:
            self._tell(f"lost the broker {self._broker}; trying again")
        elif not self._state:
            self._tell(f"the broker {self._broker} hung up; does it need mqtts://?")

    def _refused(self, why: str) -> None:
        refusal = f"cannot use the broker {self._broker}: {why}"
        self._tell(refusal)
        self.refusal = refusal

    def _tell(self, state: str) -> None:
        if state != self._state and not self._closing:
            self._notify(state)
        self._state = state
