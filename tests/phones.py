"""A phone for the page's tests: Chromium or WebKit, behind a link that can fail."""

import base64
import http.client
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import threading
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from fleet import free_port, listens
from support import wait_for

_FIND = """([selector, text]) => {
    const root = document.querySelector("dialog[open]") ?? document;
    return [...root.querySelectorAll(selector)].find((own) => own.getClientRects().length &&
        !own.disabled && (text === null || [own.ariaLabel, own.innerText.trim()].includes(text)));
}"""
_WATCH_ERRORS = b"""
addEventListener("error", (event) => event.message && (document.title = event.message));
addEventListener("unhandledrejection", (event) => (document.title = event.reason));
"""


class Link(ThreadingHTTPServer):
    """Passes calls on to a server. Each has an address, and so a browser's storage, of its own.

    `faults` maps a pattern of method and path to "drop", "lose answer", or an event to wait for
    before the call is dropped.
    """

    request_queue_size = 64

    def __init__(self, server):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.target, self.faults, self.calls = server, {}, []
        self.address = f"http://127.0.0.1:{self.server_port}/"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def handle_error(self, *_):
        """A browser hangs up on calls that it no longer needs."""

    def close(self):
        self.shutdown()
        self.server_close()


class _Relay(BaseHTTPRequestHandler):
    def relay(self):
        call, link = f"{self.command} {self.path}", self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = next((own for key, own in list(link.faults.items()) if re.search(key, call)), None)
        link.calls.append(call)
        if isinstance(fault, threading.Event):
            fault.wait(60)
        if fault not in (None, "lose answer"):
            return
        with closing(link.target.connect()) as connection:
            connection.request(self.command, self.path, body, dict(self.headers))
            answer = connection.getresponse()
            data = answer.read()
        if fault:
            return
        data += _WATCH_ERRORS if self.path == "/static/dom.js" and data else b""
        self.send_response_only(answer.status)
        for name, value in answer.getheaders():
            if name.lower() not in ("content-length", "transfer-encoding"):
                self.send_header(name, value)
        self.send_header("Content-Length", len(data))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay  # noqa: N815


class Phone:
    """What a person does. An engine adds `run`, `open`, `resize`, `click`, `give` and `picture`."""

    def until(self, script, *arguments):
        return wait_for(lambda: self.run(script, *arguments))

    def text(self, selector="body"):
        """Of all that shows."""
        script = """(selector) => [...document.querySelectorAll(selector)]
            .filter((own) => own.getClientRects().length).map((own) => own.innerText).join("\\n")"""
        return " ".join(self.run(script, selector).split())

    def sees(self, pattern, selector="body"):
        with suppress(AssertionError):
            return wait_for(lambda: re.search(pattern, self.text(selector)), 30)
        raise AssertionError(f"{pattern!r} is not in {self.text(selector)!r}")

    def count(self, selector):
        return self.run("(selector) => document.querySelectorAll(selector).length", selector)

    def tap(self, text, selector="button, a"):
        """Where it is on the screen, so that nothing may cover it."""
        script = f"""(...wanted) => {{
            const found = ({_FIND})(wanted);
            found?.scrollIntoView({{ block: "nearest", inline: "nearest" }});
            const box = found?.getBoundingClientRect();
            return box && [box.x + box.width / 2, box.y + box.height / 2].map(Math.round);
        }}"""
        self.click(*self.until(script, selector, text))

    def fill(self, selector, value):
        script = f"""(selector, value) => {{
            const field = ({_FIND})([selector, null]);
            if (field) field.value = value;
            const change = new Event("change", {{ bubbles: true }});
            return field?.value === value && field.dispatchEvent(change);
        }}"""
        self.until(script, selector, value)

    def pick(self, selector, files):
        """`files` are bytes by name."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        for name, data in files.items():
            (folder / name).write_bytes(data)
        self.give(selector, [str(folder / name) for name in files])

    def choose_bench(self, tag):
        self.tap("New bench")
        self.fill("[name=tag]", tag)
        self.tap("Use this bench")
        self.until("() => !document.querySelector('dialog[open]')")

    def go_to(self, tab):
        self.tap(tab, "nav a")
        self.sees(tab, "nav [aria-current]")

    def reload(self):
        self.run("() => void (document.body.dataset.old = 1)")
        self.refresh()
        self.until("() => document.querySelector('body:not([data-old]) nav [aria-current]') && 1")

    def in_view(self, selector):
        """The width and height of it that are on the screen and that nothing covers."""
        script = """(selector) => {
            const own = document.querySelector(selector), box = own.getBoundingClientRect();
            const shows = (x, y) => own.contains(document.elementFromPoint(x, y));
            const run = (length, test) => Array.from({ length }, (_, at) => at).filter(test).length;
            return [run(box.width, (x) => shows(box.x + x, box.y + 5)),
                run(box.height, (y) => shows(box.x + box.width / 2, box.y + y))];
        }"""
        return self.run(script, selector)

    def assert_fits_a_thumb(self):
        faults = """() => [
            ...[...document.querySelectorAll("html, .scroll, dialog")]
                .filter((own) => own.scrollWidth > own.clientWidth).map((own) => own.className),
            ...[...document.querySelectorAll("button, .button, select, nav a, summary")]
                .filter((own) => own.offsetWidth)
                .filter((own) => Math.min(own.offsetWidth, own.offsetHeight) < 44)
                .map((own) => own.outerHTML),
        ]"""
        assert self.run(faults) == []


class Chromium(Phone):
    def __init__(self, browser, folder):
        self.folder = folder
        self.page = browser.new_page(is_mobile=True, has_touch=True)
        self.page.on("dialog", lambda dialog: dialog.accept())
        self.open, self.refresh, self.give = (
            self.page.goto,
            self.page.reload,
            self.page.set_input_files,
        )
        self.click, self.picture, self.close = (
            self.page.touchscreen.tap,
            self.page.screenshot,
            self.page.close,
        )

    def run(self, script, *arguments):
        return self.page.evaluate(f"(given) => ({script})(...given)", list(arguments))

    def resize(self, width, height):
        self.page.set_viewport_size({"width": width, "height": height})


class WebKit(Phone):
    """Debian's WebKitGTK, by WebDriver, on a virtual screen."""

    available = all(map(shutil.which, ("WebKitWebDriver", "xvfb-run")))

    def __init__(self, folder):
        self.folder, self.port, self.session = folder, free_port(), ""
        style = Path(folder, ".config/gtk-3.0/gtk.css")  # or its toolbar is wider than a phone
        style.parent.mkdir(parents=True)
        style.write_text("* { min-width: 0; padding: 0; margin: 0; font-size: 2px }")
        self.driver = subprocess.Popen(
            ["xvfb-run", "-a", "WebKitWebDriver", f"--port={self.port}"],
            env=os.environ
            | {
                "HOME": str(folder),
                "XDG_CONFIG_HOME": str(style.parents[1]),
                "WEBKIT_DISABLE_COMPOSITING_MODE": "1",
            },
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        wait_for(lambda: listens(self.port))
        started = self._ask("", {"capabilities": {}})
        self.session = f"/{started['sessionId']}"

    def _ask(self, path, body=None):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=90)) as connection:
            method, text = ("GET", None) if body is None else ("POST", json.dumps(body))
            connection.request(method, f"/session{self.session}{path}", text)
            answer = connection.getresponse()
            value = json.loads(answer.read())["value"]
        assert answer.status == 200, value
        return value

    def run(self, script, *arguments):
        return self._ask(
            "/execute/sync", {"script": f"return ({script})(...arguments)", "args": arguments}
        )

    def open(self, address):
        self._ask("/url", {"url": address})

    def refresh(self):
        self._ask("/refresh", {})

    def resize(self, width, height):
        size = "() => [innerWidth, innerHeight]"
        window, inner = self._ask("/window/rect"), self.run(size)
        outer = {
            "width": width + window["width"] - inner[0],
            "height": height + window["height"] - inner[1],
        }
        self._ask("/window/rect", outer)
        wait_for(lambda: self.run(size) == [width, height])

    def click(self, x, y):
        steps = [{"type": "pointerMove", "x": x, "y": y}]
        steps += [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self._ask("/actions", {"actions": [{"type": "pointer", "id": "thumb", "actions": steps}]})

    def give(self, selector, paths):
        (field,) = self._ask("/element", {"using": "css selector", "value": selector}).values()
        self._ask(f"/element/{field}/value", {"text": "\n".join(paths)})

    def picture(self):
        return base64.b64decode(self._ask("/screenshot"))

    def close(self):
        os.killpg(self.driver.pid, signal.SIGTERM)
        self.driver.wait()


@contextmanager
def opened(phone, server, size=(360, 640)):
    """The link. No script fails, nothing comes from elsewhere, and no user's text runs."""
    with closing(Link(server)) as link:
        phone.resize(*size)
        phone.open(f"{link.address}?key={server.key}")
        phone.until("() => localStorage['leafcheck device']")
        yield link
        assert phone.run("() => [document.title, location.search]") == ["leafcheck", ""]
        fetched = phone.run("() => performance.getEntriesByType('resource').map(own => own.name)")
        assert [own for own in fetched if not own.startswith((link.address, "data:"))] == []
        phone.open("about:blank")
