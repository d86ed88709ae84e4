"""Ways in which servers fail, each as a function of the request and its correct reply."""

import random
import threading
from collections import Counter

LOGIN_PAGE = b"<!DOCTYPE html>\n<html><body>Please log in.</body></html>" + b" " * 300_000
# For tests that hold replies back. With retries, a request is sent again after 3 s of silence.
NO_RETRIES = {"NCREF_RETRY_SECONDS": 0}


def refuse(status, code=None, **headers):
    """With a code, the body is an object store's error document."""
    body = f"<Error><Code>{code}</Code></Error>".encode() if code else b""
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return lambda request, reply: reply.replace(status, body, headers)


def reset(request, reply):
    reply.reset = True


def stay_silent(request, reply):
    reply.delay = 3600


def cut_body(request, reply):
    reply.cut_after = len(reply.body) // 2


def send_range(reply, first, body):
    total = reply.headers["Content-Range"].partition("/")[2]
    reply.headers["Content-Range"] = f"bytes {first}-{first + len(body) - 1}/{total}"
    reply.body = body


def shorten(request, reply):
    if reply.status == 206:
        send_range(reply, request.range[0], reply.body[: len(reply.body) // 2 + 1])


def redirect(request, reply):
    reply.replace(302, headers={"Location": request.target.partition("?")[0] + "?moved"})


PASSING = {
    "500": refuse(500),
    "503": refuse(503, "SlowDown"),
    "429": refuse(429, Retry_After="0"),
    "reset": reset,
    "no reply": stay_silent,
    "cut body": cut_body,
    "short 206": shorten,
    "redirect": redirect,
}


def at_first(count, fault):
    """A hook that applies the fault to the first requests."""
    return lambda request, reply: fault(request, reply) if request.number < count else None


class AtRandom:
    """A hook that fails a share of all requests, whatever order they come in, and counts them."""

    def __init__(self, faults, share=0.2, seed=0):
        self.faults, self.share, self.seed = faults, share, seed
        self.counts = Counter()
        self._repeats = Counter()
        self._lock = threading.Lock()

    def __call__(self, request, reply):
        key = (request.method, request.target, request.headers.get("Range"))
        with self._lock:
            self._repeats[key] += 1
            chance = random.Random(f"{self.seed} {key} {self._repeats[key]}")
            name = chance.choice(list(self.faults)) if chance.random() < self.share else None
            self.counts[name] += 1
        if name:
            self.faults[name](request, reply)


def admit_only(count, refusal, after=0):
    """A server with room for `count` connections, and for none during `after` requests."""
    admitted, lock = set(), threading.Lock()

    def admit(request, reply):
        with lock:
            admitted.intersection_update(threading.enumerate())  # a thread is a connection
            if len(admitted) < count and request.number >= after:
                admitted.add(threading.current_thread())
            if threading.current_thread() not in admitted:
                refusal(request, reply)

    return admit
