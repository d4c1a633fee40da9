import shutil
import subprocess
import threading
from html.parser import HTMLParser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from sps_reference.score import CAVEAT
from tests.builders import run_events, write_run
from tests.trajectories.export.runs import CONTROLS, STAND_INS, everything, hostile_text
from trajectories import open_run
from trajectories.export import html
from trajectories.export.document import chapters
from trajectories.export.html import html_bytes


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.text += text

    @property
    def vocabulary(self):
        return {(tag, *attributes) for tag, attributes in self.elements}


def exported(folder, events):
    return b"".join(html_bytes(open_run(write_run(folder / "run.jsonl", events)))).decode()


def test_a_run_reads_as_a_page(tmp_path):
    source = exported(tmp_path, everything())
    page = Page(source)
    for expected in (CAVEAT, "-22.50", "is scripted", "≈9.0k", "paused the run", "84 more lines", "line 50"):
        assert expected in page.text
    classes = {(tag, attributes.get("class")) for tag, attributes in page.elements}
    assert {("details", "subagent"), ("span", "added"), ("path", "cut"), ("rect", "inherited")} <= classes
    links = {attributes["href"] for _, attributes in page.elements if "href" in attributes}
    assert links == {f"#{attributes['id']}" for _, attributes in page.elements if "id" in attributes}


@pytest.mark.parametrize(
    "output", ["é" * 5000, "é\n\n" * 40 + "é", "\n" * 30 + "é" * 700], ids=["wide", "tall", "both"]
)
def test_folding_loses_nothing(tmp_path, output):
    source = exported(tmp_path, run_events([output]))
    assert ("<details>" in source, source.count("é")) == (True, output.count("é"))


def test_a_long_run_is_written_as_its_turns_are_read(tmp_path, monkeypatch):
    run = open_run(write_run(tmp_path / "run.jsonl", run_events(["output"] * 300)))
    read = []
    monkeypatch.setattr(html, "chapters", lambda *a, **k: (read.append(it) or it for it in chapters(*a, **k)))
    next(chunk for chunk in html_bytes(run) if b'id="turn-1"' in chunk)
    assert 0 < len(read) < 20


@pytest.fixture
def server():
    """Serves `pages`, and notes every request."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            own.asked.append(self.path)
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(own.pages.get(self.path, "").encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as own:
        own.asked, own.pages, own.address = [], {}, f"http://127.0.0.1:{own.server_port}"
        threading.Thread(target=own.serve_forever, args=(0.01,), daemon=True).start()
        yield own
        own.shutdown()


@pytest.fixture
def browse(server, tmp_path):
    """Gives the DOM after loading, and what the console said."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("Chromium is not installed; .ci/browser installs it")

    def load(source):
        server.pages["/page"] = source
        options = [
            "--headless",
            "--disable-gpu",
            "--enable-logging=stderr",
            f"--user-data-dir={tmp_path}/profile",
        ]
        options += ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        options += ["--no-sandbox"]  # it cannot start as root, nor in most containers
        command = [program, *options, "--dump-dom", f"{server.address}/page"]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=55)
        return done.stdout, done.stderr

    return load


def test_in_a_browser_log_text_stays_text(tmp_path, server, browse):
    attack = hostile_text(server.address)
    dom, console = browse(exported(tmp_path, everything(attack + CONTROLS)))
    assert attack + STAND_INS in Page(dom).text
    assert Page(dom).vocabulary <= Page(exported(tmp_path, everything())).vocabulary | {("tbody",)}
    assert set(server.asked) - {"/favicon.ico"} == {"/page"}
    assert "Content Security Policy" not in console  # the page's own style is let through


def test_in_a_browser_the_policy_would_stop_markup_that_got_through(tmp_path, server, browse):
    leak = f'<script>document.title="ran"</script><img src="{server.address}/img"></main>'
    dom, console = browse(exported(tmp_path, run_events()).replace("</main>", leak))
    assert "<title>run</title>" in dom
    assert "/img" not in server.asked
    assert "Content Security Policy" in console
