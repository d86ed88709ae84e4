"""The origin's certificate, and its authority among as many others as a user's machine trusts."""

import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from benchmark.link import FAR_ADDRESS

SYSTEM_BUNDLE = Path("/etc/ssl/certs/ca-certificates.crt")


class Certificates(NamedTuple):
    server: Path
    server_key: Path
    bundle: Path  # for SSL_CERT_FILE
    hashed_folder: Path  # the same authorities, for SSL_CERT_DIR


def issue(folder: Path) -> Certificates:
    """Makes them in `folder`, unless it is there already."""
    made = Certificates(*(folder / name for name in ("server.pem", "server.key", "all.pem", "all")))
    if folder.exists():
        return made
    made.hashed_folder.mkdir(parents=True)

    def openssl(words: str) -> None:
        subprocess.run(["openssl", *words.split()], cwd=folder, check=True, capture_output=True)

    request = "req -x509 -days 30 -nodes -newkey rsa:2048"
    openssl(f"{request} -subj /CN=authority -keyout authority.key -out authority.pem")
    openssl(
        f"{request} -subj /CN=origin -keyout server.key -out server.pem "
        "-CA authority.pem -CAkey authority.key -addext basicConstraints=CA:FALSE "
        f"-addext subjectAltName=IP:127.0.0.1,IP:{FAR_ADDRESS}"
    )
    bundle = SYSTEM_BUNDLE.read_text() + (folder / "authority.pem").read_text()
    made.bundle.write_text(bundle)
    for number, authority in enumerate(re.findall(r"-----BEGIN.*?-----END.*?\n", bundle, re.S)):
        (made.hashed_folder / f"{number}.pem").write_text(authority)
    openssl(f"rehash {made.hashed_folder.name}")
    return made
