"""A mock of Google Cloud Storage's XML API, written from its documents.

Buckets are the folders of `root`. That API follows S3's, so the mock also plays an S3 server that
knows neither CRC-32C, conditional writes, nor the deletion of several keys at once. It lists as
Azure does on request.

with ObjectStore(folder, token="secret") as store:
    ncref("copy", source, "gs://bucket/out.zarr", env=store.gcs_env)
"""

import hashlib
import hmac
import itertools
import re
import shutil
import struct
import threading
from base64 import b64encode
from urllib.parse import parse_qsl, quote, quote_plus
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from support.server import Reply, Server, etag_of

LEAST_PART_BYTES = 5 << 20


class ObjectStore(Server):
    """Requests need the bearer `token`, or a signature with one of `keys` ({id: secret}).

    Without either, everything is public. before(request, reply) may set a reply in place of any
    action, and hook(request, reply) changes the reply to an action that did happen.
    """

    def __init__(
        self,
        root,
        token=None,
        keys=None,
        before=None,
        hook=None,
        page_size=1000,
        lists_etags=False,
        **options,
    ):
        super().__init__(root, hook, **options)
        self.token, self.keys, self.before, self.page_size = token, keys, before, page_size
        self.lists_etags = lists_etags
        self.uploads = {}  # the unfinished ones, as {id: {part number: bytes}}
        self._upload_paths = {}
        self._upload_numbers = itertools.count()
        self._files_lock = threading.Lock()

    @property
    def gcs_env(self):
        return {"STORAGE_EMULATOR_HOST": self.origin, "GCS_OAUTH_TOKEN": self.token}

    def _correct_reply(self, request):
        reply = Reply(0)
        if self.before:
            self.before(request, reply)
        if reply.status or reply.reset or reply.delay:
            return reply
        bucket, _, key = request.path[1:].partition("/")
        query = dict(parse_qsl(request.target.partition("?")[2], keep_blank_values=True))
        if code := self._denial(request):
            return _error(403, code)
        if not (self.root / bucket).is_dir():
            return _error(404, "NoSuchBucket")
        if not _has_right_checksum(request):
            return _error(400, "BadDigest")
        if request.method == "GET" and key:
            reply = super()._correct_reply(request)
            if reply.status == 404:
                return _error(404, "NoSuchKey")
            if "Range" in request.headers and (self.root / bucket / key).is_file():
                reply.headers["x-goog-generation"] = _generation(self.root / bucket / key)
            return reply
        with self._files_lock:
            if request.method == "GET":
                listing = self._list_uploads if "uploads" in query else self._list
                return listing(self.root / bucket, query)
            if not key:
                return _error(400, "NotImplemented")
            return self._change(request, self.root / bucket / key, query)

    def _denial(self, request):
        authorization = request.headers.get("Authorization", "")
        if self.keys and "-HMAC-SHA256 " in authorization:
            return _signature_fault(request, self.keys)
        is_public = not self.token and not self.keys
        return None if is_public or authorization == f"Bearer {self.token}" else "AccessDenied"

    def _change(self, request, path, query):
        if "uploads" in query:
            upload_id = self.begin_upload(path)
            return _document("InitiateMultipartUploadResult", f"<UploadId>{upload_id}</UploadId>")
        if "uploadId" in query:
            return self._continue_upload(request, path, query)
        if request.method == "PUT":
            wanted = request.headers.get("x-goog-if-generation-match")
            if wanted and wanted != _generation(path):
                return _error(412, "PreconditionFailed")
            _store(path, request.body)
            return Reply(200, {"ETag": _etag(request.body)})
        if not path.is_file():
            return _error(404, "NoSuchKey")
        path.unlink()
        return Reply(204)

    def _continue_upload(self, request, path, query):
        parts = self.uploads.get(query["uploadId"])
        if parts is None or self._upload_paths[query["uploadId"]] != path:
            return _error(404, "NoSuchUpload")
        if request.method == "PUT":
            parts[int(query["partNumber"])] = request.body
            return Reply(200, {"ETag": _etag(request.body)})
        if request.method == "POST":
            named = [
                (int(part.findtext("PartNumber")), part.findtext("ETag"))
                for part in ElementTree.fromstring(request.body)
            ]
            if named != [(number, _etag(parts[number])) for number in sorted(parts)]:
                return _error(400, "InvalidPart")
            if any(len(parts[number]) < LEAST_PART_BYTES for number, _ in named[:-1]):
                return _error(400, "EntityTooSmall")
            _store(path, b"".join(parts[number] for number, _ in named))
        del self.uploads[query["uploadId"]]
        is_abort = request.method == "DELETE"
        return Reply(204) if is_abort else _document("CompleteMultipartUploadResult", "")

    def begin_upload(self, path):
        """Returns the id of a new upload of the file at `path`."""
        upload_id = f"upload+{next(self._upload_numbers)}/="
        self.uploads[upload_id] = {}
        self._upload_paths[upload_id] = path
        return upload_id

    def _list_uploads(self, bucket, query):
        after = (query.get("key-marker", ""), query.get("upload-id-marker", "~"))
        paths = ((self._upload_paths[upload_id], upload_id) for upload_id in self.uploads)
        uploads = ((str(path.relative_to(bucket)), upload_id) for path, upload_id in paths)
        found = sorted(u for u in uploads if u > after and u[0].startswith(query.get("prefix", "")))
        page = [(escape(key), upload_id) for key, upload_id in found[: self.page_size]]
        entries = [f"<Upload><Key>{k}</Key><UploadId>{i}</UploadId></Upload>" for k, i in page]
        if len(found) > len(page):
            entries.append(f"<IsTruncated>true</IsTruncated><NextKeyMarker>{page[-1][0]}")
            entries.append(
                f"</NextKeyMarker><NextUploadIdMarker>{page[-1][1]}</NextUploadIdMarker>"
            )
        return _document("ListMultipartUploadsResult", "".join(entries))

    def _list(self, bucket, query):
        prefix = query.get("prefix", "")
        sizes = {}  # None for a common prefix
        for path in bucket.rglob("*"):
            key = str(path.relative_to(bucket))
            if path.is_file() and key.startswith(prefix):
                child, slash, _ = key[len(prefix) :].partition("/")
                if slash and "delimiter" in query:
                    sizes[f"{prefix}{child}/"] = None
                else:
                    sizes[key] = path.stat().st_size
        after = query.get("continuation-token") or query.get("marker") or ""
        names = sorted(name for name in sizes if name > after)
        page = {name: sizes[name] for name in names[: self.page_size]}
        marker = escape(names[self.page_size - 1]) if len(names) > self.page_size else ""
        tagged = page if self.lists_etags else ()
        etags = {name: etag_of((bucket / name).stat()) for name in tagged}
        return (_azure_page if query.get("comp") == "list" else _page)(page, etags, marker)


def _page(sizes, etags, marker):
    entries = "".join(
        f"<CommonPrefixes><Prefix>{quote_plus(name, '/')}</Prefix></CommonPrefixes>"
        if size is None
        else f"<Contents><Key>{quote_plus(name, '/')}</Key><Size>{size}</Size>"
        f"<ETag>{etags.get(name, '')}</ETag></Contents>"
        for name, size in sizes.items()
    )
    end = f"<IsTruncated>{'true' if marker else 'false'}</IsTruncated>"
    end += f"<NextContinuationToken>{marker}</NextContinuationToken>" if marker else ""
    return _document("ListBucketResult", f"{entries}{end}<EncodingType>url</EncodingType>")


def _azure_page(sizes, etags, marker):
    entries = "".join(
        f"<BlobPrefix><Name>{escape(name)}</Name></BlobPrefix>"
        if size is None
        else f"<Blob><Name>{escape(name)}</Name>"
        f"<Properties><Content-Length>{size}</Content-Length>"
        f"<Etag>{etags.get(name, '')[1:-1]}</Etag></Properties></Blob>"
        for name, size in sizes.items()
    )
    content = f"<Blobs>{entries}</Blobs><NextMarker>{marker}</NextMarker>"
    return _document("EnumerationResults", content)


def _document(root, content, status=200):
    text = f'<?xml version="1.0" encoding="UTF-8"?>\n<{root}>{content}</{root}>'
    return Reply(status, {"Content-Type": "application/xml"}, text.encode())


def _error(status, code):
    return _document("Error", f"<Code>{code}</Code>", status)


def _generation(path):
    try:
        return str(path.stat().st_mtime_ns)
    except FileNotFoundError:
        return "0"


def _etag(data):
    return f'"{hashlib.md5(data).hexdigest()}"'


def _store(path, data):
    if path.is_dir() and not any(each.is_file() for each in path.rglob("*")):
        shutil.rmtree(path)  # a bucket has no empty folders
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(path.name + "~")
    draft.write_bytes(data)
    draft.rename(path)


def _crc32c_of_byte(value):
    for _ in range(8):
        value = (value >> 1) ^ (0x82F63B78 if value & 1 else 0)
    return value


_CRC32C_TABLE = [_crc32c_of_byte(value) for value in range(256)]


def _crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc = _CRC32C_TABLE[(crc ^ byte) & 0xFF] ^ (crc >> 8)
    return struct.pack(">I", crc ^ 0xFFFFFFFF)


def _has_right_checksum(request):
    if md5 := request.headers.get("Content-MD5"):
        return md5 == b64encode(hashlib.md5(request.body).digest()).decode()
    if crc := request.headers.get("x-goog-hash"):
        return crc == f"crc32c={b64encode(_crc32c(request.body)).decode()}"
    return True


def _signature_fault(request, keys):
    """Checks a version 4 signature, in Google's spelling or Amazon's."""
    pattern = r"(\w+)-HMAC-SHA256 Credential=(.+?)/(.+), SignedHeaders=(.+), Signature=(.+)"
    dialect, key_id, scope, names, signature = re.fullmatch(
        pattern, request.headers["Authorization"]
    ).groups()
    if key_id not in keys:
        return "InvalidAccessKeyId"
    prefix = "x-goog-" if dialect == "GOOG4" else "x-amz-"
    names = names.split(";")
    parameters = sorted(parse_qsl(request.target.partition("?")[2], keep_blank_values=True))
    canonical = [
        request.method,
        quote(request.path),
        "&".join(f"{name}={quote(value, safe='')}" for name, value in parameters),
        "".join(f"{name}:{request.headers[name]}\n" for name in sorted(names)),
        ";".join(names),
        request.headers[f"{prefix}content-sha256"],
    ]
    digest = hashlib.sha256("\n".join(canonical).encode()).hexdigest()
    text = f"{dialect}-HMAC-SHA256\n{request.headers[f'{prefix}date']}\n{scope}\n{digest}"
    key = (dialect + keys[key_id]).encode()
    for step in [*scope.split("/"), text]:
        key = hmac.digest(key, step.encode(), "sha256")
    covers_all = all(name in names for name in request.headers if name.startswith(prefix))
    return None if covers_all and key.hex() == signature else "SignatureDoesNotMatch"
