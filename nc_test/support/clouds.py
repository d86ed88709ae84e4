"""The clouds under their own host names, with the services that issue their credentials.

All is one TLS server on loopback, written from the clouds' documents. `env` names a proxy that
leads every host there. The metadata services are a second, plain server, which is off until a test
adds `ec2_env`, `gce_env` or `container_env`.
"""

import json
import re
import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from types import SimpleNamespace
from urllib.parse import parse_qsl, unquote, urlsplit

from support import faults
from support.authority import make_authority
from support.object_store import ObjectStore
from support.server import Reply, Server
from support.tunnel import running_tunnel

HOSTS = [
    "*.s3.us-east-1.amazonaws.com",
    "*.s3.eu-west-3.amazonaws.com",
    "*.s3.us-west-2.amazonaws.com",
    "*.us-east-1.amazonaws.com",
    "*.eu-west-3.amazonaws.com",
    "*.googleapis.com",
    "*.blob.core.windows.net",
    "*.blob.example.org",
    "*.example.org",
    "planetarycomputer.microsoft.com",
    "archive.podaac.earthdata.nasa.gov",
    "urs.earthdata.nasa.gov",
]
# Every secret holds this, whether the user has it or a service issues it.
SECRET = "hunter2"
USER_SECRET = f"{SECRET}+&= /"
BASIC = "Basic YW5uOmh1bnRlcjI="  # ann, with SECRET
EC2_ROLES = "/latest/meta-data/iam/security-credentials/"


def make_cloud_authority(folder):
    return make_authority(folder, HOSTS)


@contextmanager
def running_clouds(root, authority):
    authority_file, context = authority
    with (
        Clouds(root, tls_context=context) as clouds,
        Server(root, clouds.serve_metadata) as clouds.metadata,
        running_tunnel(far_port=clouds.port) as clouds.proxy,
    ):
        clouds.env = {
            "https_proxy": clouds.proxy.origin,
            "http_proxy": clouds.proxy.origin,
            "SSL_CERT_FILE": str(authority_file),
            "HOME": str(root),
        }
        origin = clouds.metadata.origin
        clouds.ec2_env = {
            "AWS_EC2_METADATA_SERVICE_ENDPOINT": origin,
            "AWS_EC2_METADATA_DISABLED": None,
        }
        clouds.gce_env = {"GCE_METADATA_HOST": urlsplit(origin).netloc, "NO_GCE_CHECK": None}
        clouds.container_env = {
            "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{origin}/container/{SECRET}",
            "AWS_CONTAINER_AUTHORIZATION_TOKEN": SECRET,
        }
        yield clouds


class Clouds(ObjectStore):
    """Buckets are the folders of `root`, and want credentials unless `is_public`.

    `issued` lists what the services gave out, each with the `request` for it and its `form`. It
    lasts `life_s`, or until `expire`. issuing(request, reply) may change a service's reply.
    `reads` are the requests that went to buckets, each with its `credentials`' place in `issued`.
    """

    def __init__(self, root, **options):
        super().__init__(root, keys={"USER": USER_SECRET}, **options)
        self.is_public, self.life_s, self.issuing = False, 3600, None
        self.issued, self.reads = [], []
        self.accepts_token = lambda token: False
        self._first_valid = 0
        self._issuing_lock = threading.Lock()

    def expire(self):
        self._first_valid = len(self.issued)

    def hosts_that_saw(self, text):
        return {
            request.headers["Host"]
            for request in self.requests
            if text in f"{request.target}{request.headers}{request.body}"
        }

    def _issue(self, request):
        with self._issuing_lock:
            number = len(self.issued)
            issued = SimpleNamespace(
                request=request,
                form=dict(parse_qsl(request.body.decode())),
                id=f"KEY{number}",
                secret=f"{SECRET}/secret{number}",
                token=f"{SECRET}-token{number}",
                expiry=datetime.fromtimestamp(int(time.time()) + self.life_s, UTC),
            )
            self.issued.append(issued)
            self.keys[issued.id] = issued.secret
        return issued

    def _aws_keys(self, request, token_name):
        issued = self._issue(request)
        return {
            "AccessKeyId": issued.id,
            "SecretAccessKey": issued.secret,
            token_name: issued.token,
            "Expiration": f"{issued.expiry:%Y-%m-%dT%H:%M:%SZ}",
        }

    def _google_token(self, request):
        return _json({"access_token": self._issue(request).token, "expires_in": self.life_s})

    def _correct_reply(self, request):
        host = request.headers["Host"]
        if host.startswith("sts.") or (request.method, request.target) == ("POST", "/"):
            reply = self._serve_sts(request)
        elif host == "oauth2.googleapis.com":
            reply = self._google_token(request)
        elif host == "planetarycomputer.microsoft.com":
            issued = self._issue(request)
            expiry = f"{issued.expiry:%Y-%m-%dT%H:%M:%SZ}"
            reply = _json({"msft:expiry": expiry, "token": f"sp=rl&sig={issued.token}"})
        elif host.endswith(".nasa.gov"):
            reply = self._serve_earthdata(request)
        else:
            return self._serve_bucket(request)
        if self.issuing:
            self.issuing(request, reply)
        return reply

    def _serve_sts(self, request):
        keys = self._aws_keys(request, "SessionToken")
        fields = "".join(f"<{name}>{value}</{name}>" for name, value in keys.items())
        action = dict(parse_qsl(request.body.decode()))["Action"]
        text = (
            f'<{action}Response xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><{action}Result>'
            f"<Credentials>{fields}</Credentials></{action}Result></{action}Response>"
        )
        return Reply(200, {"Content-Type": "text/xml"}, text.encode())

    def _serve_earthdata(self, request):
        authorization = request.headers["Authorization"]
        if request.headers["Host"].startswith("urs."):
            if authorization != BASIC:
                return Reply(200, {"Content-Type": "text/html"}, faults.LOGIN_PAGE)
            return Reply(302, {"Location": "https://archive.podaac.earthdata.nasa.gov/login"})
        if request.path == "/login":
            return Reply(302, {"Location": "/s3credentials", "Set-Cookie": "session=1; Path=/"})
        if authorization != f"Bearer {SECRET}" and not request.headers["Cookie"]:
            return Reply(302, {"Location": "https://urs.earthdata.nasa.gov/oauth/authorize"})
        issued = self._issue(request)
        keys = {"accessKeyId": issued.id, "secretAccessKey": issued.secret}
        return _json(keys | {"sessionToken": issued.token, "expiration": str(issued.expiry)})

    def serve_metadata(self, request, reply):
        has_session = request.headers["x-aws-ec2-metadata-token"] in (f"{SECRET}-session", None)
        if request.path == "/latest/api/token" and request.method == "PUT":
            has_life = request.headers["x-aws-ec2-metadata-token-ttl-seconds"]
            answer = Reply(200 if has_life else 400, {}, f"{SECRET}-session".encode())
        elif request.path == EC2_ROLES and has_session:
            answer = Reply(200, {}, b"reader")
        elif (request.path == f"{EC2_ROLES}reader" and has_session) or (
            request.path == f"/container/{SECRET}" and request.headers["Authorization"] == SECRET
        ):
            answer = _json(self._aws_keys(request, "Token") | {"Code": "Success"})
        elif request.path == "/computeMetadata/v1/instance/service-accounts/default/token" and (
            request.headers["Metadata-Flavor"] == "Google"
        ):
            answer = self._google_token(request)
        else:
            answer = Reply(401)
        vars(reply).update(vars(answer))
        if self.issuing:
            self.issuing(request, reply)

    def _serve_bucket(self, request):
        found = re.search(rf"{SECRET}-token(\d+)", f"{request.target}{request.headers}")
        request.credentials = int(found[1]) if found else None
        self.reads.append(request)
        if bucket := re.match(r"(.+)\.s3\.", request.headers["Host"]):
            request.path = f"/{bucket[1]}{request.path}"
        reply = Reply(0)
        if refusal := self._refusal(request):
            faults.refuse(*refusal)(request, reply)
            return reply
        return super()._correct_reply(request)

    def _refusal(self, request):
        """As each cloud does, it refuses bad credentials even for public data."""
        host, authorization = request.headers["Host"], request.headers["Authorization"] or ""
        number = request.credentials
        is_valid = number is not None and self._first_valid <= number < len(self.issued)
        if ".blob." in host:
            if "sig=" not in request.target:
                return None if self.is_public else (404, "ResourceNotFound")
            is_valid = is_valid or request.target.endswith(f"sig={SECRET}")
            return None if is_valid else (403, "AuthenticationFailed")
        if not authorization:
            return None if self.is_public else (403, "AccessDenied")
        if authorization.startswith("Bearer "):
            is_valid = is_valid or self.accepts_token(authorization.removeprefix("Bearer "))
            return None if is_valid else (401, "AuthenticationRequired")
        as_sent = replace(request, path=unquote(request.target.partition("?")[0]))
        if code := super()._denial(as_sent):
            return 403, code
        return None if is_valid or "=USER/" in authorization else (400, "ExpiredToken")

    def _denial(self, request):
        return None  # _refusal has let it in


def _json(document):
    return Reply(200, {"Content-Type": "application/json"}, json.dumps(document).encode())
