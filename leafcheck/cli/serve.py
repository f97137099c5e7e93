"""`leafcheck serve`."""

import io
import os
import sys
from contextlib import ExitStack
from typing import Annotated

import typer

from leafcheck.choices import Device
from leafcheck.cli import common, logs


def serve(
    source: Annotated[
        str | None,
        typer.Argument(
            help="What to watch, as for `watch`. Without it, only uploads are judged.",
            envvar="SOURCE",
        ),
    ] = None,
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="0 takes any free one.")
    ] = 8321,
    lan: Annotated[
        bool, typer.Option("--lan", help="Let phones on this network in. It must be trusted.")
    ] = False,
    as_json: common.JsonOption = False,
    log: logs.LogOption = None,
    tag: logs.TagOption = None,
    action: logs.ActionOption = logs.DEFAULT_ACTION,
    on_diseased: logs.OnDiseasedOption = None,
    mqtt: logs.MqttOption = None,
    device_name: logs.DeviceNameOption = None,
    model: common.ModelOption = None,
    profile: common.ProfileOption = None,
    bands: common.BandsOption = None,
    bit_depth: common.BitDepthOption = None,
    device: common.DeviceOption = Device.AUTO,
    exposure: common.ExposureOption = None,
    gain: common.GainOption = None,
    white_balance: common.WhiteBalanceOption = None,
) -> None:
    """Watch, with a page for your phone: scan, correct, calibrate and see trends."""
    from concurrent.futures import ThreadPoolExecutor

    from leafcheck.api import Scanner
    from leafcheck.cli import watching
    from leafcheck.frames.cameras.settings import CameraSettings
    from leafcheck.web import access, app, server
    from leafcheck.web.pictures import annotated_jpeg
    from leafcheck.web.service import Service

    watched = None if source is None else watching.Watched.of(source)
    notifications, action = (
        watching.Notifications(mqtt, device_name, on_diseased),
        logs.checked_action(action),
    )
    session, key = watching.new_session(watched, tag), access.load_key()
    with ExitStack() as stack:
        listener = stack.enter_context(server.listen(port, lan=lan))
        scanner = Scanner(model, profile, bands=bands, bit_depth=bit_depth, device=device)
        settings = CameraSettings(exposure, gain, white_balance).over(scanner.settings.camera)
        scans = stack.enter_context(
            watching.open_log(log, session, scanner, notifications, annotated_jpeg)
        )
        camera = settings if watched and watched.camera else None
        service = Service(scanner, scans, session, action, bands, bit_depth, camera)
        hosts = [server.LOOPBACK, *(server.lan_addresses() if lan else [])]
        _invite([f"http://{host}:{listener.getsockname()[1]}/" for host in hosts], key, as_json)
        common.complain(_reach(lan, len(hosts) > 1))
        common.complain(f"logging to {scans.path}; Ctrl-C stops")
        watching.print_entries(session, as_json, stack.enter_context(ThreadPoolExecutor(1)))
        stack.enter_context(notifications.attached(session, scans))
        stack.enter_context(server.serving(app.make_app(service, key), listener, session.stop))
        if watched:
            watched.follow(session, scans, lambda: service.scanner, settings, service.see)
            if not session.stop.is_set():
                session.report_trouble(f"{watched.name} has ended; the page stays up")
        session.stop.wait()
    watching.say_goodbye(session)


def _invite(addresses: list[str], key: str, as_json: bool) -> None:
    """The links, and a QR code of the one for a phone. A service's journal never gets the key."""
    import segno
    from rich.text import Text

    from leafcheck.web.access import key_file

    status = os.fstat(sys.stdout.fileno())
    if os.environ.get("JOURNAL_STREAM") == f"{status.st_dev}:{status.st_ino}":
        for address in addresses:
            print(f"{address}?key=KEY, where KEY is in {key_file()}", flush=True)
        return
    links, console = [f"{one}?key={key}" for one in addresses], common.make_console(stderr=as_json)
    print(links[0], flush=True)
    for link in links[1:]:
        common.say(console, link)
    code, drawn = segno.make_qr(links[:2][-1], error="L"), io.StringIO()
    code.terminal(drawn, border=2, compact=console.encoding.startswith("utf"))
    console.print(
        Text.from_ansi(drawn.getvalue().rstrip("\n"), style="#ffffff on #000000"), soft_wrap=True
    )


def _reach(lan: bool, connected: bool) -> str:
    if not lan:
        return "only this device can open the page; --lan lets phones in"
    if not connected:
        return "this device is on no network yet, so no phone can reach it"
    return (
        "scan the code with a phone on this network; the page is plain HTTP, so trust the network"
    )
