"""A real S3 server on a bad day."""

import http.client
import random
from contextlib import closing

from support.server import Reply, Server

FAULTS = "busy", "reset", "damage", "lost reply"


class Relay(Server):
    """Stands before the server, and spoils a fifth of the uploads by one of its `faults`."""

    def __init__(self, s3, faults=()):
        super().__init__("/")
        self.upstream = s3.origin.removeprefix("http://")
        self.env = s3.env | {"AWS_ENDPOINT_URL": self.origin}
        self.chance = random.Random(0)
        self.faults = faults
        self.spoiled = set()

    def _correct_reply(self, request):
        is_upload = request.method in ("PUT", "POST")
        is_spoiled = is_upload and self.faults and self.chance.random() < 0.2
        fault = self.chance.choice(self.faults) if is_spoiled else None
        self.spoiled |= {fault} - {None}
        if fault in ("busy", "reset"):
            return Reply(503, reset=fault == "reset")
        body = request.body
        if fault == "damage" and request.method == "PUT" and body:
            body = bytes([body[0] ^ 1]) + body[1:]
        with closing(http.client.HTTPConnection(self.upstream)) as connection:
            connection.request(request.method, request.target, body, dict(request.headers))
            answer = connection.getresponse()
            headers = {k: v for k, v in answer.getheaders() if k != "Transfer-Encoding"}
            return Reply(answer.status, headers, answer.read(), reset=fault == "lost reply")
