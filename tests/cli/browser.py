# SPDX-License-Identifier: MIT
"""browser.py PROBE FILE...: opens each file in one headless Chromium, which has no network.

FILE.json gets what the script PROBE returns, with the page's errors and requests, in a wide
light window and then a narrow dark one. FILE.wide.png and FILE.narrow.png follow if
$SCREENSHOTS is set.
"""
import base64
import json
import os
import pathlib
import subprocess
import sys
import tempfile

FLAGS = """--headless --no-sandbox --disable-gpu --disable-dev-shm-usage --no-first-run
--remote-debugging-pipe --disable-background-networking --disable-component-update
--disable-sync --disable-extensions --no-pings --hide-scrollbars""".split()
WINDOWS = {"wide": (1100, "light"), "narrow": (380, "dark")}


class Browser:
    def __init__(self, profile):
        # The DevTools protocol runs over descriptors 3 and 4, a NUL after each message.
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec timeout 120 chromium "$@" 3<&0 4>&1 </dev/null >&2', "sh", *FLAGS,
             "--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={profile}", "about:blank"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.pending, self.events, self.session = b"", [], {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in "Page", "Runtime", "Log", "Network":
            self.call(f"{domain}.enable")

    def receive(self):
        while b"\0" not in self.pending:
            self.pending += self.process.stdout.read1() or sys.exit("Chromium ended early")
        text, self.pending = self.pending.split(b"\0", 1)
        self.events.append(json.loads(text))
        return self.events[-1]

    def call(self, method, **params):
        request = {"id": 1, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while "id" not in (reply := self.receive()):
            pass
        return reply["result"] if "result" in reply else sys.exit(f"{method}: {reply}")

    def seen(self, *methods):
        return [event["params"] for event in self.events if event.get("method") in methods]

    def visit(self, path, probe, window):
        width, scheme = WINDOWS[window]
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=800,
                  deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.events.clear()
        self.call("Page.navigate", url=path.resolve().as_uri())
        while not self.seen("Page.loadEventFired"):
            self.receive()
        if os.environ.get("SCREENSHOTS"):
            size = self.call("Page.getLayoutMetrics")["cssContentSize"]
            shot = self.call("Page.captureScreenshot", captureBeyondViewport=True,
                             clip={**size, "scale": 1})
            pathlib.Path(f"{path}.{window}.png").write_bytes(base64.b64decode(shot["data"]))
        reply = self.call("Runtime.evaluate", expression=probe, returnByValue=True)
        if "exceptionDetails" in reply:
            sys.exit(f"{path}: {reply['result']}")
        return {
            **reply["result"]["value"],
            "errors": self.seen("Runtime.exceptionThrown", "Log.entryAdded"),
            "requests": len(self.seen("Network.requestWillBeSent")),
        }

    def close(self):
        self.session = {}
        self.call("Browser.close")
        self.process.wait()


def main(probe, *paths):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        browser = Browser(profile)
        for path in paths:
            views = {window: browser.visit(path, probe.read_text(), window) for window in WINDOWS}
            pathlib.Path(f"{path}.json").write_text(json.dumps(views))
        browser.close()


main(*map(pathlib.Path, sys.argv[1:]))
