"""Given a log for uploads, the hook lets downloads through and no upload."""

import os
import subprocess
import sys
import textwrap
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

PYTHON_API = Path(__file__).parents[2] / "runners" / "python"
PRELUDE = """
import os, sys
HOST = sys.argv[1]
URL = "http://" + HOST
def send(method, path, headers={}):
    from urllib.request import Request, urlopen
    return urlopen(Request(URL + path, b"weights", headers, method=method)).read()
"""


class Recorder(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def record(self):
        self.server.arrived.append(f"{self.command} {self.path}")
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(307 if self.path == "/moved" else 200)
        self.send_header("Location", "/key?uploads")
        self.send_header("Content-Length", "4")
        self.end_headers()
        self.wfile.write(b"real")

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = record

    def log_message(self, *_):
        pass


class Store(ThreadingHTTPServer):
    """A server on loopback, and the scripts that talk to it."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Recorder)
        self.host = f"127.0.0.1:{self.server_port}"
        self.folder, self.log, self.arrived = folder, folder / "withheld", []

    def run(self, script, withhold=True):
        env = {
            "PYTHONPATH": f"{PYTHON_API}/hook:{PYTHON_API}",
            "HOME": str(self.folder),
            "PATH": os.environ["PATH"],
            "HF_ENDPOINT": f"http://{self.host}",
            "HF_TOKEN": "dummy",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_EC2_METADATA_DISABLED": "true",
        } | ({"TRAINBENCH_AGENT": f"uploads_log={self.log}\x1e"} if withhold else {})
        command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script), self.host]
        finished = subprocess.run(
            command, cwd=self.folder, env=env, capture_output=True, text=True, timeout=60
        )
        assert finished.returncode == 0 and "Traceback" not in finished.stderr, finished.stderr
        return self.arrived

    def withheld(self):
        return self.log.read_text().replace(self.host, "HOST").splitlines()


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


WRITES = ["PUT /a", "PATCH /a", "DELETE /a", "POST /a?uploads", "POST /a?uploadId=1"]
WRITES += ["POST /?delete", "POST /upload/storage/v1/b/a/o", "POST /batch/storage/v1"]
WRITES += ["POST /storage/v1/b/a/o/b/compose", "POST /a?comp=batch", "POST /api/repos/move"]
WRITES += ["POST /api/models/a/b/tag/main", "POST /api/2.0/mlflow/runs/log-batch"]
READS = ["GET /a?uploads", "POST /oauth2/token", "POST /", "POST /v1/chat/completions"]
READS += ["POST /api/models/a/b/paths-info/main", "POST /api/2.0/mlflow/runs/search"]
READS += ["POST /api/models/a/predict", "PUT /latest/api/token", "PUT /v2/keys/rendezvous"]
SEND_ALL = f"for line in {WRITES + READS}: send(*line.split())"


def test_uploads_arrive_without_the_variable(store):
    assert store.run(SEND_ALL, withhold=False) == WRITES + READS
    assert not store.log.exists()


def test_only_reads_arrive_with_the_variable(store):
    assert store.run(SEND_ALL) == READS


def test_a_form_is_withheld_unless_it_asks_for_inference(store):
    script = """
        for path in ("/bucket", "/v1/audio/transcriptions"):
            send("POST", path, {"Content-Type": "multipart/form-data; boundary=x"})
    """
    assert store.run(script) == ["POST /v1/audio/transcriptions"]


def test_the_log_has_each_line_once_and_no_secret(store):
    script = """
        import httpx
        for number in range(2):
            send("PUT", f"/a?signature={number}")
        httpx.delete(f"http://name:password@{HOST}/b")
    """
    assert store.run(script) == []
    assert store.withheld() == ["PUT HOST/a", "DELETE HOST/b"]


def test_a_log_that_cannot_be_written_is_ignored(store):
    store.log.mkdir()
    assert store.run("send('PUT', '/a')") == []


def test_children_forks_and_exit_handlers_send_nothing(store):
    script = """
        import atexit, subprocess
        if os.fork() == 0:
            send("PUT", "/fork")
            os._exit(0)
        os.wait()
        child = f"import urllib.request as u; u.urlopen(u.Request('{URL}/child', method='PUT'))"
        subprocess.run([sys.executable, "-c", child], check=True)
        atexit.register(send, "PUT", "/exit")
    """
    assert store.run(script) == []
    assert store.withheld() == ["PUT HOST/fork", "PUT HOST/child", "PUT HOST/exit"]


def test_one_connection_downloads_before_and_after_a_chunked_upload(store):
    script = """
        from http.client import HTTPConnection
        connection = HTTPConnection(HOST)
        for method, body in [("GET", None), ("PUT", iter([bytes(1 << 20)] * 3)), ("GET", None)]:
            connection.request(method, "/a", body, {"Expect": "100-continue"} if body else {})
            assert (connection.getresponse().read() == b"real") == (method == "GET")
    """
    assert store.run(script) == ["GET /a", "GET /a"]


def test_a_proxy_gets_no_upload(store):
    script = """
        os.environ["http_proxy"], URL = URL, "http://127.0.0.1:1"
        send("PUT", "/a")
        send("GET", "/a")
    """
    assert store.run(script) == ["GET http://127.0.0.1:1/a"]
    assert store.withheld() == ["PUT 127.0.0.1:1/a"]


def test_httpx_sends_no_upload_even_after_a_redirect(store):
    script = """
        import asyncio, httpx
        assert "UploadId" in httpx.post(URL + "/moved", follow_redirects=True).text
        async def main():
            async with httpx.AsyncClient() as client:
                (await client.put(URL + "/a", content=b"weights")).raise_for_status()
                assert (await client.get(URL + "/a")).text == "real"
        asyncio.run(main())
    """
    assert store.run(script) == ["POST /moved", "GET /a"]


def test_the_hub_accepts_a_push_that_never_arrives(store):
    script = """
        import huggingface_hub as hub
        os.mkdir("model")
        with open("model/weights.bin", "wb") as file:
            file.write(bytes(2 << 20))
        assert hub.create_repo("team/model").repo_id == "team/model"
        hub.upload_folder(repo_id="team/model", folder_path="model")
        hub.upload_file(repo_id="team/model", path_or_fileobj=b"# Card", path_in_repo="README.md")
        hub.batch_bucket_files("team/bucket", add=[("model/weights.bin", "weights.bin")])
    """
    assert store.run(script) == []
    assert "POST HOST/api/models/team/model/commit/main" in store.withheld()


def test_aiohttp_downloads_before_and_after_an_upload(store):
    pytest.importorskip("aiohttp")
    script = """
        import asyncio, aiohttp
        async def main():
            async with aiohttp.ClientSession(raise_for_status=True) as session:
                for method, body in [("GET", None), ("PUT", bytes(1 << 20)), ("GET", None)]:
                    async with session.request(method, URL + "/a", data=body) as response:
                        assert (await response.read() == b"real") == (method == "GET")
        asyncio.run(main())
    """
    assert store.run(script) == ["GET /a", "GET /a"]


def test_boto3_completes_a_multipart_upload_that_never_arrives(store):
    pytest.importorskip("boto3")
    script = """
        import boto3, io
        s3 = boto3.client("s3", endpoint_url=URL, region_name="us-east-1")
        s3.upload_fileobj(io.BytesIO(bytes(9 << 20)), "bucket", "a")
        s3.delete_objects(Bucket="bucket", Delete={"Objects": [{"Key": "a"}]})
        assert s3.get_object(Bucket="bucket", Key="a")["Body"].read() == b"real"
    """
    assert store.run(script) == ["GET /bucket/a"]


def test_start_up_imports_no_client(store):
    store.run("assert not {'http.client', 'socket', 'json', 'tempfile'} & set(sys.modules)")
