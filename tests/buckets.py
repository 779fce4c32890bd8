"""A real S3 server on loopback, behind a relay that keeps a log and can lose the connection."""

import http.client
import re
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from lxml import etree

SECRET = "made-up-secret-key"

# For every test, so that no cloud's library looks for credentials or a store off this machine.
OFFLINE = {
    "AWS_ACCESS_KEY_ID": "made-up-key-id",
    "AWS_SECRET_ACCESS_KEY": SECRET,
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ENDPOINT_URL": "http://127.0.0.1:9",
    "AWS_CONFIG_FILE": "/dev/null",
    "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
    "AWS_MAX_ATTEMPTS": "1",
}

_SERVER = """
import logging, sys
from moto.server import ThreadedMotoServer

logging.disable()
server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
server.start()
print(server.get_host_and_port()[1], flush=True)
sys.stdin.read()
"""


@contextmanager
def s3_server(python=sys.executable):
    """Gives its port."""
    command = [python, "-c", _SERVER]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield int(process.stdout.readline())
        finally:
            process.kill()


class Bucket(ThreadingHTTPServer):
    """`before_write(key)` is called for each PUT and DELETE. Once it returns True, the connection is lost for good."""

    def __init__(self, store_port, name):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.store_port = store_port
        self.name = name
        self.url = f"s3://{name}/"
        self.endpoint = f"http://127.0.0.1:{self.server_port}"
        self.log = []
        self.mend()
        self.ask("PUT", f"/{name}")
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def mend(self):
        self.is_lost = False
        self.before_write = lambda key: False
        self.denies = lambda method, key: False

    def ask(self, method, target, body=b"", headers=None):
        """Past the relay."""
        connection = http.client.HTTPConnection("127.0.0.1", self.store_port)
        signed = {"Authorization": "AWS4-HMAC-SHA256 Credential=a/20260101/us-east-1/s3/aws4_request"}
        connection.request(method, target, body, headers or signed | {"Content-Type": "application/octet-stream"})
        response = connection.getresponse()
        response.body = response.read()
        connection.close()
        return response

    def get(self, key):
        response = self.ask("GET", f"/{self.name}/{key}")
        assert response.status == 200, key
        return response.body

    def put(self, key, body):
        assert self.ask("PUT", f"/{self.name}/{key}", body).status == 200

    def content_type(self, key):
        return self.ask("HEAD", f"/{self.name}/{key}").headers["Content-Type"]

    def names(self):
        return sorted(re.findall("<Key>(.*?)</Key>", self.ask("GET", f"/{self.name}?list-type=2").body.decode()))

    def take_uploads(self):
        """Since the last call, less the probes."""
        keys = [key for method, key in self.log if method == "PUT" and not key.endswith(".probe")]
        self.log.clear()
        return keys

    def served(self, key="sitemap.xml"):
        """The sitemap's URLs. Fails if a file is missing or malformed."""
        root = etree.fromstring(self.get(key))
        locs = [element.findtext("{*}loc") for element in root]
        if not root.tag.endswith("sitemapindex"):
            return set(locs)
        folder = key[: key.rfind("/") + 1]
        return {url for loc in locs for url in self.served(folder + loc.rpartition("/")[2])}

    def handle_error(self, *_):
        pass


class _Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        bucket = self.server
        key = unquote(self.path.partition("?")[0]).removeprefix(f"/{bucket.name}/")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if bucket.is_lost or (self.command in ("PUT", "DELETE") and bucket.before_write(key)):
            bucket.is_lost = True
            self.close_connection = True
            self.connection.shutdown(socket.SHUT_RDWR)
            return
        bucket.log.append((self.command, key))
        if bucket.denies(self.command, key):
            refusal = b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"
            self._answer(403, [("Content-Length", len(refusal))], refusal)
            return
        headers = {name: value for name, value in self.headers.items() if name != "Expect"}
        response = bucket.ask(self.command, self.path, body, headers)
        self._answer(response.status, response.getheaders(), response.body)

    do_HEAD = do_PUT = do_POST = do_DELETE = do_GET

    def _answer(self, status, headers, body):
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def log_message(self, *_):
        pass
