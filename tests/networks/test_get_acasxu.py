from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import pytest

from networks.get_acasxu import CHECKSUMS, SourceError, get_networks, main, read_checksums, sha256

FILES = {"first.onnx": b"first network", "second.onnx": b"second network"}
DIGESTS = {name: sha256(content) for name, content in FILES.items()}


class Handler(SimpleHTTPRequestHandler):
    """Serves a folder, but breaks off the files that are asked for under /flaky."""

    def do_GET(self):
        if not self.path.startswith("/flaky"):
            return super().do_GET()
        self.send_response(200)
        self.send_header("Content-Length", "1000")
        self.end_headers()
        return self.wfile.write(b"first")


@pytest.fixture
def folder(tmp_path):
    source = tmp_path / "source"
    source.mkdir()
    for name, content in FILES.items():
        (source / name).write_bytes(content)
    return source


@pytest.fixture
def url(folder, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(params=["folder", "url"])
def source(request):
    return str(request.getfixturevalue(request.param))


@pytest.fixture
def destination(tmp_path):
    return tmp_path / "networks" / "acasxu"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*")}


def test_gets_every_network(source, destination):
    assert get_networks(source, destination, DIGESTS) == 2
    assert contents(destination) == FILES


def test_gets_again_only_what_is_damaged(source, folder, destination):
    get_networks(source, destination, DIGESTS)
    (folder / "first.onnx").unlink()
    (destination / "second.onnx").write_bytes(b"damaged")
    assert get_networks(source, destination, DIGESTS) == 1
    assert contents(destination) == FILES


def test_refuses_other_bytes_and_keeps_the_good_files(source, folder, destination):
    (folder / "second.onnx").write_bytes(b"another network")
    with pytest.raises(SourceError, match=r"second\.onnx from .* has SHA-256"):
        get_networks(source, destination, DIGESTS)
    assert list(contents(destination)) == ["first.onnx"]


def test_a_broken_download_leaves_nothing(url, destination):
    with pytest.raises(SourceError, match=r"cannot get first\.onnx"):
        get_networks(f"{url}flaky", destination, DIGESTS)
    assert contents(destination) == {}


def test_a_missing_network_is_named_with_a_way_out(source, destination):
    with pytest.raises(SystemExit, match=r"cannot get ACASXU_run2a_1_1.*\n.*FROM="):
        main([source, "--to", str(destination)])


def test_the_checksums_are_those_of_the_real_networks(shared_data, destination):
    originals = shared_data / "acasxu" / "onnx"
    main([str(originals), "--to", str(destination)])
    assert len(read_checksums(CHECKSUMS)) == 45
    assert contents(destination) == contents(originals)
