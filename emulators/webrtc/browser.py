"""One headless Chromium with one page, driven by the DevTools protocol over a pipe."""

import json
import os
import subprocess
from collections.abc import Sequence
from importlib import resources
from typing import Any

from emulators.base import RIG_FAILED, RunError
from emulators.processes import last_line
from emulators.real import stage
from emulators.real.system import beside

# --remote-debugging-pipe reads descriptor 3 and writes descriptor 4.
WITH_PIPES = ("sh", "-c", 'exec "$0" "$@" 3<&0 4>&1 </dev/null >&2')
UNUSED_FEATURES = (
    "WebRtcHideLocalIpsWithMdns",
    "MediaRouter",
    "OptimizationHints",
    "Translate",
    "SpareRendererForSitePerProcess",
    "PreloadTopChromeWebUI",
    "WebUIOmniboxPopup",
    "WebUIOmniboxAimPopup",
    "InitialWebUI",
    "WebUIReloadButton",
    "SegmentationPlatform",
    "NetworkTimeServiceQuerying",
)
FLAGS = (
    "--headless",
    "--remote-debugging-pipe",
    "--no-sandbox",  # its own needs namespaces that it cannot make inside ours
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--no-startup-window",
    "--disable-extensions",
    "--disable-component-extensions-with-background-pages",
    "--disable-default-apps",
    "--disable-sync",
    "--disable-component-update",
    "--disable-background-networking",
    "--disable-background-timer-throttling",
    "--disable-renderer-backgrounding",
    "--password-store=basic",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    f"--disable-features={','.join(UNUSED_FEATURES)}",
    "--use-fake-ui-for-media-stream",
    "--use-fake-device-for-media-stream",
    "--enable-logging=stderr",
)


class Browser:
    def __init__(self, role: str, program: str, flags: Sequence[str], beside_pid: int) -> None:
        """Start in the network namespace of process `beside_pid`. All that it writes stays in the sandbox's memory."""
        self._role = role
        self._home = stage.ROOT / role
        self._home.mkdir()
        self.log = stage.WORK / f"{role}.log"
        command = [*WITH_PIPES, program, *FLAGS, f"--user-data-dir={self._home}/profile", *flags]
        environment = {"PATH": os.environ["PATH"], "HOME": str(self._home), "TMPDIR": str(self._home)}
        pipe = subprocess.PIPE
        with self.log.open("w") as log:
            self._process = beside(
                beside_pid, lambda: subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log, env=environment)
            )
        self._unread = b""
        self._last_id = 0
        self._session: dict[str, str] = {}
        self._open_page()

    def _open_page(self) -> None:
        """Load the functions of call.js. A file is a secure context, which the camera requires."""
        page = self._home / "call.html"
        page.write_text("<!doctype html>")
        self._ask("Browser.grantPermissions", permissions=["videoCapture", "audioCapture"])
        target = self._ask("Target.createTarget", url="about:blank")
        attached = self._ask("Target.attachToTarget", targetId=target["targetId"], flatten=True)
        self._session = {"sessionId": attached["sessionId"]}
        self._ask("Page.navigate", url=page.as_uri())
        self._evaluate(resources.files(__package__).joinpath("call.js").read_text())

    def call(self, function: str, *arguments: Any) -> Any:
        """Call a function of call.js, and wait for its result."""
        return self._evaluate(f"{function}(...{json.dumps(arguments)})")

    def _evaluate(self, expression: str) -> Any:
        answer = self._ask("Runtime.evaluate", expression=expression, awaitPromise=True, returnByValue=True)
        if "exceptionDetails" in answer:
            raise self._failure(str(answer["result"].get("description")).partition("\n")[0])
        return answer["result"].get("value")

    def _ask(self, method: str, **parameters: Any) -> Any:
        assert self._process.stdin
        self._last_id += 1
        request = {"id": self._last_id, "method": method, "params": parameters, **self._session}
        try:
            self._process.stdin.write(json.dumps(request).encode() + b"\0")
            self._process.stdin.flush()
        except BrokenPipeError:
            raise self._ended() from None
        while (message := self._next_message()).get("id") != self._last_id:
            if message.get("method") == "Inspector.targetCrashed":
                raise self._failure("its page crashed")
        if "error" in message:
            raise self._failure(f"{method}: {message['error']['message']}")
        return message["result"]

    def _next_message(self) -> Any:
        assert self._process.stdout
        while b"\0" not in self._unread:
            received = os.read(self._process.stdout.fileno(), 1 << 20)
            if not received:
                raise self._ended()
            self._unread += received
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)

    def _ended(self) -> RunError:
        return self._failure(f"it ended: {last_line(self.log.read_text(errors='replace'))}")

    def _failure(self, cause: str) -> RunError:
        return RunError(RIG_FAILED, f"the {self._role}'s browser failed: {cause}")
