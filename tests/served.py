"""The teaching app on loopback, a user in front of it, and small stacks to teach on."""

import http.client
import json
import re
import threading
from urllib.parse import urlsplit

import numpy as np
import tifffile
from balls import ball_labels, recorded
from playwright.sync_api import expect

from cytoteach.app.guard import Guard
from cytoteach.app.launch import Launch
from cytoteach.app.routes import application
from cytoteach.app.server import listening, server_for
from cytoteach.app.session import Session

PATIENCE_MS = 180_000
"""The first test compiles the kernels."""
VOXEL_SIZE = (1.5, 0.6, 0.6)
CENTRES_UM = [(z, 9 + 14 * row, 9 + 14 * column) for z in (8, 22) for row in range(3) for column in range(4)]


def write_stack(path, data, voxel_size=VOXEL_SIZE, axes="ZYX", **metadata):
    sizes = dict(zip((f"PhysicalSize{axis}" for axis in "ZYX"), voxel_size or (), strict=False))
    path.parent.mkdir(parents=True, exist_ok=True)
    metadata = {"axes": axes, **sizes, **metadata}
    tifffile.imwrite(path, data, ome=True, photometric="minisblack", metadata=metadata)
    return path


def nuclei(seed=0):
    """The voxels of 24 plain nuclei, and their true labels."""
    truth = ball_labels(CENTRES_UM, 4.5, (30, 48, 72), VOXEL_SIZE)
    return recorded(truth > 0, VOXEL_SIZE, seed).data, truth


def inside(labels, label):
    """The voxel of an object that is nearest to its centre."""
    voxels = np.argwhere(labels == label)
    return voxels[np.square(voxels - voxels.mean(0)).sum(1).argmin()].tolist()


class Client:
    """Makes the page's requests, without a browser."""

    def __init__(self, address):
        self.address, parts = address, urlsplit(address)
        self.port, self.token = parts.port, parts.query.removeprefix("token=")

    def request(self, path, body=None, headers=None):
        """The status, the headers and the content."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_MS / 1000)
        try:
            headers = {"content-type": "application/json", **(headers or {})}
            content = None if body is None else json.dumps(body)
            connection.request("GET" if body is None else "POST", path, content, headers)
            response = connection.getresponse()
            return response.status, response.headers, response.read()
        finally:
            connection.close()

    def ask(self, path, body=None):
        while True:
            _, headers, content = self.request(f"/{self.token}/api/{path}", body)
            if headers["content-type"] != "application/json":
                return content
            answer = json.loads(content)
            if not (answer and "pending" in answer):
                return answer

    def until(self, path, condition):
        for _ in range(PATIENCE_MS // 20):
            if condition(answer := self.ask(path)):
                return answer
            threading.Event().wait(0.02)
        raise TimeoutError(answer)

    @property
    def state(self):
        return self.until("state", lambda state: state["phase"] != "opening")

    def attempt(self, path, /, **body):
        return self.ask(path, {"revision": self.state["revision"], **body})

    def change(self, path, /, **body):
        answer = self.attempt(path, **body)
        assert "refusal" not in answer, answer
        return answer

    def begin(self, kind="nuclei", **choices):
        return self.change("begin", choices={"kind": kind, "entry": 0, "channel": 0, **choices})

    def act(self, name, **arguments):
        return self.change("act", name=name, arguments=arguments)

    def run(self, out=""):
        self.change("run", out=str(out))
        return self.until("pulse", lambda pulse: pulse["run"]["phase"] != "running")["run"]

    def labels(self, view=(0, 0), overlay=None):
        """All the planes that the viewer would outline."""
        overlay = overlay or self.ask("objects", {"view": view})["key"]
        depth, height, width = self.ask("catalogue")["entries"][view[0]]["shape"]
        planes = []
        for z in range(depth):
            spans = [[z, z + 1, 1], [0, height, 1], [0, width, 1]]
            asked = {"view": view, "axis": 0, "spans": spans, "channels": [], "overlay": overlay}
            starts, values = np.frombuffer(self.ask("section", asked), "<u4").reshape(2, -1)
            planes.append(np.repeat(values, np.diff(starts.astype(int), append=height * width)))
        return np.reshape(planes, (depth, height, width))


class App(Client):
    """The server, in a thread of this process."""

    def __init__(self, *inputs, **wishes):
        self.session = Session(Launch(inputs=inputs, **wishes))
        guard, listener = Guard(application(self.session)), listening(0)
        super().__init__(f"http://127.0.0.1:{listener.getsockname()[1]}/?token={guard.token}")
        self.ticket, self._server = guard.ticket, server_for(guard)
        self._thread = threading.Thread(target=self._server.run, args=([listener],))
        self._thread.start()

    def close(self):
        self._server.should_exit = True
        self._thread.join()
        self.session.close()


class User:
    """Works in one tab. `faults` gathers console errors and requests that leave the app."""

    def __init__(self, page, address):
        self.page, self.faults = page, []
        origin = address.partition("/?")[0]
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", self.faults.append)
        page.on("console", lambda line: line.type == "error" and self.faults.append(line.text))
        page.on("request", lambda each: each.url.startswith(origin) or self.faults.append(each.url))
        page.goto(address)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def sees(self, selector, text, visible=True):
        """Wait until an element has text that matches a regular expression."""
        expect(self.page.locator(selector)).to_have_text(re.compile(text), timeout=PATIENCE_MS)
        if visible:
            expect(self.page.locator(selector)).to_be_visible(timeout=PATIENCE_MS)

    def settle(self):
        """Wait until all is confirmed, and the viewer shows the present objects. Returns their key."""
        return self.page.evaluate(_SETTLED)

    def click(self, name):
        self.button(name).click()
        return self.settle()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()

    def click_voxel(self, voxel):
        self.page.get_by_label("z plane").fill(str(voxel[0]))
        self.settle()
        self.page.get_by_role("img", name="xy view").click(position=self.page.evaluate(_PLACE, voxel))
        self.settle()


_SETTLED = """async () => {
  const [{ app }, { scene }] = await Promise.all([import("./store.js"), import("./scene.js")]);
  const { dataset } = document.querySelector("#pane-0 canvas");
  const isShown = () =>
    document.getElementById("found").ariaBusy === "false" &&
    dataset.overlay === (app.objects?.key ?? "") &&
    dataset.plane === `${scene.cursor[0]}`;
  for (let turn = 0; turn < 9000; turn++) {
    await new Promise((resolve) => setTimeout(resolve, 20));
    if (app.state.revision && !app.pending && (!scene.mode || isShown())) return app.objects?.key;
  }
  throw new Error("The page does not come to rest.");
}"""
_PLACE = """async ([, y, x]) => {
  const { scene, spacing } = await import("./scene.js");
  const { clientWidth, clientHeight } = document.querySelector("#pane-0 canvas");
  const offset = (at, axis) => (at + 0.5 - scene.centre[axis]) * spacing()[axis] * scene.scale;
  return { x: clientWidth / 2 + offset(x, 2), y: clientHeight / 2 + offset(y, 1) };
}"""
