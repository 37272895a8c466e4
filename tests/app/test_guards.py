"""The server answers only its own page, and names stay text."""

import socket
import socketserver
import threading
from contextlib import suppress

import pytest
from served import nuclei, write_stack

import cytoteach as ct
from cytoteach.app import server


def test_every_address_needs_the_token(serve, folder):
    app = serve(folder)
    for path in ("/", "/?token=", "/?token=wrong", "/main.js", "/api/state", f"/{app.token[:-1]}/api/state"):
        status, _, content = app.request(path)
        assert status == 403 and app.token.encode() not in content
    assert app.request("/api/afresh", {"revision": 1})[0] == 403
    assert app.request(f"/?token={app.token}")[1]["location"] == f"/{app.token}/"


def test_the_address_that_is_passed_to_the_browser_works_once(serve):
    app = serve()
    assert [app.request(f"/?token={app.ticket}")[0] for _ in range(2)] == [307, 403]


def test_other_origins_and_hosts_are_refused(serve):
    app = serve()
    foreign = [
        {"host": "example.test"},
        {"host": f"127.0.0.1.example.test:{app.port}"},
        {"origin": "http://example.test"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
    ]
    for headers in foreign:
        assert app.request(f"/{app.token}/api/pulse", headers=headers)[0] == 403
    own = {"host": "localhost:9000", "origin": "http://localhost:9000"}
    assert app.request(f"/{app.token}/api/pulse", headers=own)[0] == 200


def test_only_the_pages_own_files_are_served(serve, folder, tmp_path):
    (note := tmp_path / "private.html").write_text("private")
    app = serve(folder)
    for name in ("../guard.py", "..%2Fguard.py", "%2E%2E/guard.py", note, "private.html", "report.html"):
        assert app.request(f"/{app.token}/{name}")[0] == 404
    assert "private" not in str(app.ask("folders", {"path": str(tmp_path)})["folders"])


def test_malformed_requests_get_a_refusal_and_change_nothing(serve, folder):
    app = serve(folder)
    before = app.begin()
    actions = [
        ("perform", {}),
        ("answer", {"verdict": "fine"}),
        ("answer", {}),
        ("choose", {"clusters": [0]}),
        ("inspect", {"view": [9, 0], "voxel": [0, 0, 0]}),
        ("inspect", {"view": [0, 5], "voxel": [0, 0, 0]}),
        ("inspect", {"view": [0, 0], "voxel": [99, 0, 0]}),
        ("delete", {"view": [0, 0], "voxel": [0, 0, 0]}),
        ("add", {"view": [0, 0], "voxel": [0, -1, 0]}),
        ("mend", {"view": [0, 0], "voxel": [5, 15, 15], "points": [[5, 15, 15]]}),
    ]
    for name, arguments in actions:
        assert app.attempt("act", name=name, arguments=arguments)["refusal"]
    for spans in ([[0, 1, 1], [0, 10**9, 1], [0, 10**9, 1]], [[0, 2, 1], [0, 8, 1], [0, 8, 1]]):
        assert app.ask("section", {"view": [0, 0], "axis": 0, "spans": spans, "channels": []})["refusal"]
    assert app.attempt("open", path="no such folder")["refusal"]
    assert app.request(f"/{app.token}/api/plan", headers={"content-length": "2000000"})[0] == 413
    assert app.state == before


def test_it_listens_on_loopback_and_yields_a_busy_default_port(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        monkeypatch.setattr(server, "DEFAULT_PORT", port)
        with server.listening(None) as listener:
            host, other = listener.getsockname()
        assert host == "127.0.0.1" and other != port
        with pytest.raises(ct.CytoteachError, match=f"Port {port} "):
            server.listening(port)


def test_it_works_through_a_forwarded_port(serve, visit, folder):
    def pour(source, sink):
        with suppress(OSError):
            while chunk := source.recv(65536):
                sink.sendall(chunk)
            sink.shutdown(socket.SHUT_WR)

    def forward(near, *_):
        with socket.create_connection(("127.0.0.1", app.port)) as far:
            threading.Thread(target=pour, args=(near, far), daemon=True).start()
            pour(far, near)

    app = serve(folder)
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), forward) as tunnel:
        threading.Thread(target=tunnel.serve_forever, daemon=True).start()
        try:
            user = visit(f"http://localhost:{tunnel.server_address[1]}/?token={app.token}")
            user.click("Nuclei")
            user.press("g")
            user.sees("#answers", "^1 answer$")
            user.page.close()
        finally:
            tunnel.shutdown()
            app.close()


def test_names_stay_text(serve, visit, tmp_path):
    name, channel = "a &amp; 'b' $(c) ü", "<b id=markup>DAPI</b>"
    data = nuclei()[0][None].repeat(2, 0)
    write_stack(tmp_path / name / f"{name}.ome.tif", data, axes="CZYX", Channel={"Name": [channel, "GFP"]})
    user = visit(serve(tmp_path / name).address)
    assert user.page.locator("#start-name").inner_text() == f"{name}.ome.tif"
    assert user.page.locator("#channel option").all_text_contents() == [channel, "GFP"]
    user.click("Nuclei")
    user.sees("#channels", channel, visible=False)
    assert user.page.locator("#markup").count() == 0
