"""A connection to an MQTT broker, which is made again whenever it is lost."""

import math
import ssl
import threading
import time
import uuid
from collections.abc import Callable
from typing import Any

from paho.mqtt.client import Client, MQTTMessage, MQTTMessageInfo
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from leafcheck.records.mqtt.broker import Broker

_LONGEST_RETRY = 30  # seconds between attempts to connect
_KEEPALIVE = 20  # seconds; the broker gives up on a silent client after half as long again
_IN_FLIGHT = 8  # few, so that a ping does not wait long behind them on a slow link
_MOST_QUEUED = 200  # messages that wait in memory for a slow broker; the log holds the rest
_ECHO_SECONDS = 5  # for this program's own status to come back
_SMALL = 4000  # bytes that any broker takes
_LIMIT_SECONDS = 600  # then larger messages are tried again
_CHECK_CLOCK = "check this machine's clock, or renew the certificate"
_CERTIFICATE_FAULTS = {  # by OpenSSL's X509_V_ERR numbers
    9: _CHECK_CLOCK,
    10: _CHECK_CLOCK,
    **dict.fromkeys(
        (62, 64), "give the name that the certificate was made for, or make one for this name"
    ),
}


class Connection:
    """It keeps a retained "online" or "offline" at `status_topic`.

    The callbacks run on its own thread. Nothing outlives a session: the logs remember, and neither
    the broker nor the client does. So no stale news is delivered, and no refused message again.
    """

    def __init__(
        self,
        broker: Broker,
        status_topic: str,
        subscriptions: list[str],
        on_message: Callable[[MQTTMessage], None],
        notify: Callable[[str], None],
    ) -> None:
        self.session = 0  # counts those that were subscribed
        self.ready = False
        self.refusal: str | None = None  # a failure that trying again will not mend
        self._broker, self._status_topic, self._subscriptions = broker, status_topic, subscriptions
        self._on_message, self._notify, self._state = on_message, notify, ""
        self._client: Client | None = None
        self._closing, self._ended, self._heard = (threading.Event() for _ in range(3))
        self._unanswered: list[tuple[MQTTMessageInfo, int]] = []  # with their sizes
        self._largest_taken, self._suspicions, self._limit = _SMALL, 0, (math.inf, 0.0)
        self._sending = threading.Lock()

    def start(self) -> None:
        threading.Thread(target=self._keep_connected, daemon=True).start()

    @property
    def largest(self) -> float:
        """The bytes in a message that the broker is not known to refuse."""
        size, until = self._limit
        return size if time.monotonic() < until else math.inf

    def publish(
        self, topic: str, payload: str | bytes, *, retain: bool = False
    ) -> MQTTMessageInfo | None:
        """None unless it is on its way."""
        if not (self.ready and self._client):
            return None
        if (sent := self._client.publish(topic, payload, qos=1, retain=retain)).rc:
            return None
        with self._sending:
            self._sort_out_answers()
            self._unanswered.append((sent, len(payload)))
        return sent

    def close(self) -> None:
        self._closing.set()
        if last := self.publish(self._status_topic, "offline", retain=True):
            last.wait_for_publish(2)
        if self._client:
            self._client.disconnect()

    def _keep_connected(self) -> None:
        pause = 1
        while not self._closing.is_set():
            before = self.session
            self._run_session()
            pause = 1 if self.session > before else min(2 * pause, _LONGEST_RETRY)
            self._closing.wait(pause)

    def _run_session(self) -> None:
        # Two boards may share a host name, and a broker drops the first of two equal ids.
        name = f"lc{uuid.uuid4().hex[:20]}"
        client = Client(CallbackAPIVersion.VERSION2, name, reconnect_on_failure=False)
        client.on_connect, client.on_subscribe = self._answered, self._subscribed
        client.on_disconnect, client.on_message = self._lost, self._received
        client.username_pw_set(self._broker.user, self._broker.password)
        if self._broker.tls:
            client.tls_set_context(self._broker.tls)
        client.will_set(self._status_topic, "offline", qos=1, retain=True)
        client.max_inflight_messages_set(_IN_FLIGHT)
        client.max_queued_messages_set(_MOST_QUEUED)
        self._ended.clear()
        self._heard.clear()
        try:
            client.connect(self._broker.host, self._broker.port, _KEEPALIVE)
        except OSError as error:
            self._unreachable(error)
            return
        self._client = client
        client.loop_start()
        if not self._ended.wait(_ECHO_SECONDS) and self.ready and not self._heard.is_set():
            self._notice_silence()
        self._ended.wait()
        client.loop_stop()

    def _notice_silence(self) -> None:
        """Mosquitto grants a subscription that its acl_file denies, and drops the messages."""
        if not (self._heard.wait(_ECHO_SECONDS) or self._ended.is_set()):
            self._refused(
                "it passes on no message, not even this program's own; its access list "
                f"(acl_file) must let this user read and write {self._broker.prefix}/#"
            )

    def _answered(self, client: Client, _data: Any, _flags: Any, code: ReasonCode, _: Any) -> None:
        if not code.is_failure:
            client.subscribe([(topic, 1) for topic in (*self._subscriptions, self._status_topic)])
        elif code in ("Not authorized", "Bad user name or password"):
            self._refused(
                "it refused the login; check the user and LEAFCHECK_MQTT_PASSWORD"
                if self._broker.user
                else "it refused the login, which had no user; write mqtt://USER@HOST"
            )
        else:
            self._tell(f"the broker {self._broker} answers '{code}'; trying again")

    def _subscribed(
        self, client: Client, _d: Any, _id: int, codes: list[ReasonCode], _: Any
    ) -> None:
        if any(code.is_failure for code in codes):
            self._refused(f"it does not let this user read {self._broker.prefix}/#")
            return
        client.publish(self._status_topic, "online", qos=1, retain=True)
        self.session, self.refusal, self.ready = self.session + 1, None, True
        self._tell(f"connected to the broker {self._broker}")

    def _received(self, client: Client, _data: Any, message: MQTTMessage) -> None:
        self._heard.set()
        if message.topic != self._status_topic:
            self._on_message(message)
        elif message.payload == b"offline" and not (message.retain or self._closing.is_set()):
            # The broker has only now given up on this program's last connection.
            client.publish(self._status_topic, "online", qos=1, retain=True)

    def _unreachable(self, error: OSError) -> None:
        if isinstance(error, ssl.SSLCertVerificationError):
            remedy = "set LEAFCHECK_MQTT_CA to the certificate that signed it"
            self._refused(
                f"its certificate is not trusted ({error.verify_message.rstrip('.')}); "
                f"{_CERTIFICATE_FAULTS.get(error.verify_code, remedy)}"
            )
        else:
            cause = error.strerror or error
            self._tell(f"cannot reach the broker {self._broker} ({cause}); trying again")

    def _lost(self, *_: object) -> None:
        was_ready, self.ready = self.ready, False
        if was_ready:
            self._tell(f"lost the broker {self._broker}; trying again")
            self._suspect_size()
        elif not self._state:
            self._tell(f"the broker {self._broker} hung up; does it need mqtts://?")
        self._ended.set()

    def _suspect_size(self) -> None:
        """A broker hangs up on a message that is too large for it, and says nothing."""
        with self._sending:
            self._sort_out_answers()
            size, self._unanswered = max((size for _, size in self._unanswered), default=0), []
        self._suspicions = self._suspicions + 1 if size > self._largest_taken else 0
        if self._suspicions >= 2 and not self._closing.is_set():
            limit = max(size // 2, self._largest_taken)
            self._limit = limit, time.monotonic() + _LIMIT_SECONDS
            self._notify(
                f"the broker {self._broker} hangs up on a message of {size / 1000:,.0f} kB, as if "
                "it were too large, so such ones are now compressed; raise its max_packet_size"
            )

    def _sort_out_answers(self) -> None:
        waiting = []
        for sent, size in self._unanswered:
            if sent.is_published():
                self._largest_taken = max(self._largest_taken, size)
            else:
                waiting.append((sent, size))
        self._unanswered = waiting

    def _refused(self, why: str) -> None:
        refusal = f"cannot use the broker {self._broker}: {why}"
        self._tell(refusal)
        self.refusal = refusal

    def _tell(self, state: str) -> None:
        if state != self._state and not self._closing.is_set():
            self._notify(state)
        self._state = state
