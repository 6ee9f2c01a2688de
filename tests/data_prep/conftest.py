import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        content = self.server.files.get(self.path.rpartition("/")[2])
        if content is None:
            return self.send_error(404)
        first = int(self.headers.get("Range", "bytes=0-")[6:-1]) if self.server.honours_ranges else 0
        self.server.starts.append(first)
        self.send_response(206 if first else 200)
        self.send_header("Content-Length", str(len(content) - first))
        self.end_headers()
        self.wfile.write(content[first : self.server.cut_at])

    def log_message(self, *_):
        pass


class Server(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.starts, self.cut_at, self.honours_ranges = {}, [], None, True


@pytest.fixture
def server():
    with Server() as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


@pytest.fixture
def publish(server, monkeypatch, tmp_path):
    """Serves a test's own files in place of a source's official ones, and returns the option that points there."""
    monkeypatch.chdir(tmp_path)

    def serve(source, **paths):
        for option, path in paths.items():
            remote, content = source.files[option], path.read_bytes()
            server.files[remote.name] = content
            monkeypatch.setitem(
                source.files, option, remote._replace(checksum=remote.checksum and hashlib.md5(content).hexdigest())
            )
        return f"--mirror={server.url}"

    return serve
