"""nginx on loopback, as a web server that offers HTTP/2."""

import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from types import SimpleNamespace

from support.server import free_port

CONFIGURATION = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    log_format requests '$server_protocol $connection $body_bytes_sent';
    access_log requests.log requests;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    server {{
        listen 127.0.0.1:{port} ssl http2;
        ssl_certificate "{issued}/chain.pem"; ssl_certificate_key "{issued}/server.key";
        root .; {more}
    }}
}}
"""


@contextmanager
def running_nginx(folder, issued, more=""):
    """Serves `folder` at `origin`. Afterwards, `requests` lists (protocol, connection, bytes)."""
    port = free_port()
    (folder / "nginx.conf").write_text(CONFIGURATION.format(port=port, issued=issued, more=more))
    server = SimpleNamespace(origin=f"https://127.0.0.1:{port}")
    command = ["/usr/sbin/nginx", "-p", folder, "-e", "stderr", "-c", "nginx.conf"]
    with subprocess.Popen(command) as process:
        try:
            while process.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.01)
            yield server
        finally:
            process.terminate()
    lines = [line.split() for line in (folder / "requests.log").read_text().splitlines()]
    server.requests = [(protocol, connection, int(size)) for protocol, connection, size in lines]
