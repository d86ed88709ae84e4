"""Writes Icechunk repositories with FlatBuffers' Python package, which Debian has.

repository = Repository(folder)
a = Array([4], [2], [{(0,): b"inline bytes", (1,): repository.native(b"other bytes")}])
repository.commit({"a": a}, branch="main")

A reference is bytes, or a dict of some of the fields in REF_FIELDS.
"""

import itertools
import json
import struct
from dataclasses import dataclass, field
from pathlib import Path

import flatbuffers
import zstandard
from flatbuffers import flexbuffers

MAGIC = "ICE🧊CHUNK".encode()
SNAPSHOT, MANIFEST, REPO = 1, 2, 6
LITTLE = {"name": "bytes", "configuration": {"endian": "little"}}
# In the order of their slots, after the position.
REF_FIELDS = {
    "inline": "bytes",
    "offset": "Uint64",
    "length": "Uint64",
    "id": "struct",
    "location": "text",
    "etag": "text",
    "time": "Uint32",
    "compressed": "bytes",
}


def id_text(raw):
    bits = int.from_bytes(raw, "big") << 4
    return "".join("0123456789ABCDEFGHJKMNPQRSTVWXYZ"[bits >> 5 * i & 31] for i in range(20))[::-1]


class Builder(flatbuffers.Builder):
    def table(self, fields):
        """Takes {slot: (kind, value)}. The kind "offset" is for what has been built."""
        makers = {"bytes": self.CreateByteVector, "text": self.CreateString, "tables": self.tables}
        made = {
            slot: ("offset", makers[kind](value)) if kind in makers else (kind, value)
            for slot, (kind, value) in fields.items()
            if value is not None
        }
        self.StartObject(max(fields, default=-1) + 1)
        for slot, (kind, value) in made.items():
            if kind == "offset":
                self.PrependUOffsetTRelativeSlot(slot, value, 0)
            elif kind == "struct":
                for byte in reversed(value):
                    self.PrependByte(byte)
                self.PrependStructSlot(slot, self.Offset(), 0)
            else:
                getattr(self, f"Prepend{kind}Slot")(slot, value, 0)
        return self.EndObject()

    def tables(self, offsets):
        self.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            self.PrependUOffsetTRelative(offset)
        return self.EndVector()

    def numbers(self, values, per_item=1):
        self.StartVector(4 * per_item, len(values) // per_item, 4)
        for value in reversed(values):
            self.PrependUint32(value)
        return "offset", self.EndVector()

    def finish(self, fields):
        self.Finish(self.table(fields), b"Ichk")
        return bytes(self.Output())


def manifest_body(manifest_id, refs_by_node, dictionary=None):
    """The references go in as they are ordered."""
    builder = Builder()

    def add_ref(position, ref):
        ref = {"inline": ref} if isinstance(ref, bytes) else ref
        slots = enumerate(REF_FIELDS.items(), start=1)
        fields = {slot: (kind, ref[name]) for slot, (name, kind) in slots if name in ref}
        return builder.table({0: builder.numbers(position), **fields})

    arrays = [
        builder.table({0: ("struct", node), 1: ("tables", [add_ref(*at) for at in refs.items()])})
        for node, refs in sorted(refs_by_node.items())
    ]
    return builder.finish(
        {0: ("struct", manifest_id), 1: ("tables", arrays), 2: ("bytes", dictionary)}
    )


def tight_extents(refs):
    return [(min(axis), max(axis) + 1) for axis in zip(*refs, strict=True)]


@dataclass
class Array:
    """`manifests` has for each {position: reference}, or (extents, the ID of one that exists)."""

    shape: list
    chunks: list
    manifests: list = field(default_factory=list)
    codecs: list = field(default_factory=lambda: [LITTLE])
    dictionary: bytes | None = None
    node_id: bytes | None = None
    metadata: dict = field(default_factory=dict)  # more of zarr.json

    def document(self):
        return {
            "zarr_format": 3,
            "node_type": "array",
            "shape": list(self.shape),
            "data_type": "int32",
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": list(self.chunks)}},
            "chunk_key_encoding": {"name": "default"},
            "fill_value": -1,
            "codecs": self.codecs,
            **self.metadata,
        }


class Repository:
    """`containers` are as in spec 2's configuration."""

    def __init__(self, folder, spec=2, containers=(), is_compressed=True):
        self.folder, self.spec, self.is_compressed = Path(folder), spec, is_compressed
        self.containers = {each["url_prefix"]: each for each in containers}
        self.refs = {"branch": {}, "tag": {}}
        self.attributes = {}  # of each group
        self.snapshots = []
        self._numbers = itertools.count(1)

    def new_id(self, size=12):
        return next(self._numbers).to_bytes(size, "big")

    def put(self, key, content):
        (self.folder / key).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / key).write_bytes(content)

    def put_file(self, key, kind, body):
        header = MAGIC + b"a test".ljust(24) + bytes([self.spec, kind, self.is_compressed])
        compress = zstandard.ZstdCompressor(write_content_size=False).compress
        self.put(key, header + (compress(body) if self.is_compressed else body))

    def native(self, content, offset=0):
        chunk_id = self.new_id()
        self.put(f"chunks/{id_text(chunk_id)}", bytes(offset) + content + b"more")
        return {"id": chunk_id, "offset": offset, "length": len(content)}

    def add_manifest(self, refs_by_node, dictionary=None):
        manifest_id = self.new_id()
        body = manifest_body(manifest_id, refs_by_node, dictionary)
        self.put_file(f"manifests/{id_text(manifest_id)}", MANIFEST, body)
        return manifest_id

    def commit(self, arrays, branch="main", tag=None):
        """Returns the ID of the snapshot."""
        builder, snapshot_id = Builder(), self.new_id()
        nodes = [self._node(builder, *each) for each in sorted({"": None, **arrays}.items())]
        body = builder.finish({0: ("struct", snapshot_id), 2: ("tables", nodes)})
        self.put_file(f"snapshots/{id_text(snapshot_id)}", SNAPSHOT, body)
        self.snapshots.append(snapshot_id)
        for kind, name in (("branch", branch), ("tag", tag)):
            if name is not None:
                self.refs[kind][name] = len(self.snapshots) - 1
        self.publish()
        return id_text(snapshot_id)

    def publish(self, availability=0, stated_spec=2):
        if self.spec == 1:
            return self._publish_as_files()
        builder = Builder()

        def refs(kind):
            pairs = sorted(self.refs[kind].items())
            return [builder.table({0: ("text", name), 1: ("Uint32", at)}) for name, at in pairs]

        config = flexbuffers.Dumps({"virtual_chunk_containers": self.containers, "caching": None})
        fields = {
            0: ("Uint8", stated_spec),
            1: ("tables", refs("tag")),
            2: ("tables", refs("branch")),
            4: ("tables", [builder.table({0: ("struct", each)}) for each in self.snapshots]),
            5: ("offset", builder.table({0: ("Uint8", availability), 2: ("text", "moving")})),
            9: ("bytes", bytes(config)),
        }
        return self.put_file("repo", REPO, builder.finish(fields))

    def _publish_as_files(self):
        for kind, refs in self.refs.items():
            for name, at in refs.items():
                ref = json.dumps({"snapshot": id_text(self.snapshots[at])})
                self.put(f"refs/{kind}.{name}/ref.json", ref.encode())
        lines = ["caching: null", "virtual_chunk_containers:"]
        for prefix, container in self.containers.items():
            [(store, options)] = container["store"].items()
            lines += [f"  {prefix}:", f"    name: {container.get('name', 'null')}"]
            lines += [f"    url_prefix: {prefix}", f"    store: !{store}"]
            lines += [f"      {name}: {json.dumps(value)}" for name, value in options.items()]
        self.put("config.yaml", "\n".join([*lines, "manifest: null\n"]).encode())

    def _node(self, builder, path, array):
        node_id = (array and array.node_id) or self.new_id(8)
        manifests = []
        for each in array.manifests if array else ():
            if isinstance(each, dict):
                each = tight_extents(each), self.add_manifest({node_id: each}, array.dictionary)
            extents = builder.numbers(list(itertools.chain(*each[0])), per_item=2)
            manifests.append(builder.table({0: ("struct", each[1]), 1: extents}))
        group = {"zarr_format": 3, "node_type": "group", "attributes": self.attributes}
        document = array.document() if array else group
        return builder.table(
            {
                0: ("struct", node_id),
                1: ("text", f"/{path}"),
                2: ("bytes", json.dumps(document).encode()),
                3: ("Uint8", 1 if array else 2),
                4: ("offset", builder.table({2: ("tables", manifests)} if array else {})),
            }
        )


def ints(*values):
    return struct.pack(f"<{len(values)}i", *values)


def rectilinear(*axes):
    settings = {"kind": "inline", "chunk_shapes": list(axes)}
    return {"chunk_grid": {"name": "rectilinear", "configuration": settings}}


def sharding(inner, index_location="end"):
    settings = {"chunk_shape": inner, "codecs": [LITTLE], "index_codecs": [LITTLE]}
    settings["index_location"] = index_location
    return [{"name": "sharding_indexed", "configuration": settings}]


def shard(chunks, index_location="end"):
    """A chunk may be None."""
    at = 16 * len(chunks) if index_location == "start" else 0
    index = b""
    for chunk in chunks:
        index += struct.pack("<2Q", at, len(chunk)) if chunk else b"\xff" * 16
        at += len(chunk or b"")
    body = b"".join(filter(None, chunks))
    return index + body if index_location == "start" else body + index


def location_packer(locations):
    """A dictionary that is trained on the locations, and a function that compresses one."""
    dictionary = zstandard.train_dictionary(1024, [each.encode() for each in locations])
    compressor = zstandard.ZstdCompressor(dict_data=dictionary)
    return dictionary.as_bytes(), lambda location: compressor.compress(location.encode())
