"""A certificate authority of the tests' own, and a server's certificate for 127.0.0.1."""

import ssl

from support.commands import run

SIGNED = "-CA authority.pem -CAkey authority.key -addext basicConstraints=CA:FALSE"


def issue(folder, name, options="", password=None):
    """Writes NAME.pem and NAME.key."""
    protection = f"-passout pass:{password}" if password else "-nodes"
    command = (
        f"openssl req -x509 -days 2 {protection} -newkey ec -pkeyopt ec_paramgen_curve:P-256 "
        f"-subj /CN={name} -keyout {name}.key -out {name}.pem {options}"
    )
    run(*command.split(), cwd=folder)


def make_authority(folder, hosts=()):
    """Returns the authority's file, and a context for Server's tls_context, also as `hosts`."""
    issue(folder, "authority")
    names = "".join(f",DNS:{host}" for host in hosts)
    issue(folder, "server", f"{SIGNED} -addext subjectAltName=IP:127.0.0.1{names}")
    return folder / "authority.pem", server_context(folder)


def server_context(folder):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.pem", folder / "server.key")
    return context
