"""A certificate authority of the tests' own, and a server's certificate for 127.0.0.1."""

import ssl

from support.commands import run


def make_authority(folder):
    """Returns the authority's file, and a context for Server's tls_context."""

    def issue(name, options=""):
        command = (
            "openssl req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 "
            f"-subj /CN={name} -keyout {name}.key -out {name}.pem {options}"
        )
        run(*command.split(), cwd=folder)

    issue("authority")
    issue(
        "server",
        "-CA authority.pem -CAkey authority.key "
        "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.pem", folder / "server.key")
    return folder / "authority.pem", context
