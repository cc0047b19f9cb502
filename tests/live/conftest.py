import http.client
import json
import re
import subprocess
import sys
import time
from urllib.parse import urlsplit

import pytest
from browser import chromium, page


class Topo:
    """`mrclab topo` in a process of its own, with its prompt on a pipe."""

    def __init__(self, *arguments):
        command = [sys.executable, "-m", "mrclab", "topo", *map(str, arguments)]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )

    def read_address(self):
        self.url = re.search(r"Live page: (\S+)", self.read_until("Live page"))[1]
        self.port, self.token = urlsplit(self.url).port, self.url.partition("token=")[2]

    def read_until(self, word):
        text = ""
        while word not in text:
            line = self.process.stdout.readline()
            assert line, text
            text += line
        return text

    def send(self, line):
        self.process.stdin.write(f"{line}\n")
        self.process.stdin.flush()

    def type(self, line):
        self.send(f"{line}\n# answered")
        return self.read_until("# answered")

    def request(self, method, path, body=None, **changes):
        """With the page's own headers, but for `changes`. None leaves one out."""
        host = f"127.0.0.1:{self.port}"
        headers = {"Host": host, "Origin": f"http://{host}", "X-Token": self.token}
        headers |= {name.replace("_", "-"): value for name, value in changes.items()}
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        try:
            connection.request(method, path, body, {k: v for k, v in headers.items() if v is not None})
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def act(self, **action):
        assert self.request("POST", "/action", json.dumps(action)) == (200, "{}")

    def state(self, when=lambda state: True):
        deadline = time.monotonic() + 30
        while (state := json.loads(self.request("GET", "/state")[1])).get("busy") or not when(state):
            assert time.monotonic() < deadline, state
            time.sleep(0.05)
        return state

    def leave(self):
        text = self.process.communicate("exit\n", timeout=30)[0]
        assert self.process.returncode == 0 and "Traceback" not in text, text


@pytest.fixture
def topo():
    started = []

    def start(*arguments):
        started.append(lab := Topo(*arguments))
        lab.read_address()
        return lab

    yield start
    for lab in started:
        try:
            lab.leave()
        finally:
            lab.process.kill()


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def tab(browser):
    with page(browser) as tab:
        yield tab
        assert tab.errors == [] and tab.outside_requests() == []
