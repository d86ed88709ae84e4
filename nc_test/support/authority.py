"""A certificate authority of the tests' own, and a server's certificate for 127.0.0.1."""

import ssl

from support.commands import run


def make_authority(folder):
    """Returns the authority's file, and a context for Server's tls_context."""
    request = ["openssl", "req", "-x509", "-days", "2", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    run(*request, *["-subj", "/CN=authority", "-keyout", "ca.key", "-out", "ca.pem"], cwd=folder)
    run(
        *request,
        *["-subj", "/CN=server", "-keyout", "server.key", "-out", "server.pem", "-CA", "ca.pem", "-CAkey", "ca.key"],
        *["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"],
        cwd=folder,
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.pem", folder / "server.key")
    return folder / "ca.pem", context
