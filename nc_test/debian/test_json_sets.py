"""JSON reference sets in all their spellings, and what a broken one is told."""

import gzip
import json
import os
import time

import numcodecs
import numpy as np
import pytest

from support.commands import run, with_driver
from support.paths import built
from support.playback import play
from support.sets import array_refs, inline, write_set

VALUES = np.arange(24, dtype="<i4").reshape(4, 6)
CHUNK_KEYS = ["0.0", "0.1", "1.0", "1.1"]


@pytest.fixture
def refs(tmp_path):
    return array_refs("v", VALUES, ("y", "x"), (2, 3), tmp_path / "data")


def zarray(refs, name="v", **changes):
    return json.dumps(json.loads(refs[f"{name}/.zarray"]) | changes)


def check(path, expected=VALUES, name="v", **settings):
    return play(path, {name: expected}, [(name, ())], **settings)


def refusal(path):
    """The one line that ncref adds to ncdump's own."""
    result = with_driver("ncdump", path, check=False)
    assert result.returncode != 0
    [line] = [line for line in result.stderr.splitlines() if line.startswith("ncref:")]
    return line


def version_1(refs):
    return {"version": 1, "refs": refs}


def padded(refs):
    """Longer than any buffer, with tokens across their ends."""
    return {f"note {i}": "x" * (i % 89) + '\\"é' for i in range(60000)} | refs


SPELLINGS = {
    "version 0": lambda refs: json.dumps(refs).encode(),
    "version last": lambda refs: json.dumps({"refs": refs, "version": 1}).encode(),
    "chunks first": lambda refs: json.dumps(dict(reversed(refs.items()))).encode(),
    "other members": lambda refs: json.dumps({"by": [{"a": "]"}], **version_1(refs)}).encode(),
    "escaped slashes": lambda refs: json.dumps(version_1(refs)).replace("/", "\\/").encode(),
    "from Windows": lambda refs: (
        json.dumps(version_1(refs), indent="\t", sort_keys=True)
        .replace("\n", "\r\n")
        .encode("utf-8-sig")
    ),
    "leading space": lambda refs: b"\n" * 700 + json.dumps(refs).encode(),
    "objects as metadata": lambda refs: json.dumps(
        {key: json.loads(v) if isinstance(v, str) else v for key, v in refs.items()}
    ).encode(),
    "base64 metadata": lambda refs: json.dumps(
        {key: inline(v.encode()) if isinstance(v, str) else v for key, v in refs.items()}
    ).encode(),
    "float offsets": lambda refs: json.dumps(
        {k: [v[0], float(v[1]), float(v[2])] if k[-1].isdigit() else v for k, v in refs.items()}
    ).encode(),
    "long": lambda refs: json.dumps(padded(refs)).encode(),
    "one long string": lambda refs: json.dumps({"note": '"' * 400000} | refs).encode(),
    "gzip": lambda refs: gzip.compress(json.dumps(padded(refs)).encode(), 1),
    "gzip in members": lambda refs: b"".join(gzip.compress(c.encode()) for c in json.dumps(refs)),
    "zstd": lambda refs: numcodecs.Zstd().encode(json.dumps(padded(refs)).encode()),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_reads_the_same_under_any_name(tmp_path, refs, spelling):
    path = tmp_path / "forcing.nc"
    path.write_bytes(SPELLINGS[spelling](refs))
    check(path)


@pytest.mark.parametrize("ignores_range", [False, True])
@pytest.mark.parametrize("spelling", ["version 0", "long", "gzip"])
def test_a_set_at_a_url_finds_its_targets_beside_it(server, spelling, ignores_range):
    refs = array_refs("v", VALUES, ("y", "x"), (2, 3), server.root / "data", "data")
    text = SPELLINGS[spelling](refs)
    (server.root / "set").write_bytes(text)
    if ignores_range:
        server.hook = lambda request, reply: request.path == "/set" and reply.replace(200, text)
    assert "18, 19, 20, 21, 22, 23 ;" in with_driver("ncdump", server.url("set")).stdout


def test_inline_text_is_its_utf8_with_nuls(tmp_path):
    text = "a\0é\U0001f600\n/"
    values = np.frombuffer(text.encode(), "u1")
    refs = array_refs("v", values, ["x"], values.shape, os.devnull) | {"v/0": text}
    check(write_set(tmp_path / "set.json", refs), values)


def test_whole_objects_hold_chunks_and_metadata(tmp_path, refs):
    data = (tmp_path / "data").read_bytes()
    for number, (key, value) in enumerate(refs.items()):
        content = value.encode() if isinstance(value, str) else data[value[1] :][: value[2]]
        (tmp_path / f"object {number}").write_bytes(content)
        refs[key] = [f"object {number}"]
    check(write_set(tmp_path / "set.json", refs))


def test_an_offset_beyond_32_bits(tmp_path):
    with open(tmp_path / "data", "wb") as sparse:
        sparse.truncate(5 << 30)
    refs = array_refs("v", VALUES, ("y", "x"), (2, 3), tmp_path / "data")
    check(write_set(tmp_path / "set.json", refs))


@pytest.mark.parametrize("url", ["{{whole}}", "{{ folder }}/data", "{{f(a=1 + 1, b='ta')}}"])
def test_templates_may_come_last(tmp_path, refs, url):
    (tmp_path / "d2ta").symlink_to("data")
    for key in CHUNK_KEYS:
        refs[f"v/{key}"][0] = url
    templates = {"whole": f"{tmp_path}/data", "folder": str(tmp_path), "f": "d{{a}}{{b}}"}
    path = tmp_path / "set.json"
    path.write_text(json.dumps(version_1(refs) | {"templates": templates}))
    check(path)


def test_generated_keys_override_written_ones(tmp_path, refs):
    refs |= {f"v/{key}": ["wrong", 0, 24] for key in CHUNK_KEYS}
    entry = {
        "key": "v/{{i}}.{{(j - 13) // -3 - 1}}",
        "url": "{{u}}",
        "offset": "{{(i * 2 + (-j) % 3 - 2 + (10 - j) // 3) * 24}}",
        "length": "24",
        "dimensions": {"i": [1, 0], "j": {"start": 10, "stop": 4, "step": -3}},
    }
    check(write_set(tmp_path / "set.json", refs, templates={"u": "data"}, gen=[entry]))


def test_a_null_target_is_named_by_the_reader(tmp_path, refs):
    for key in CHUNK_KEYS:
        refs[f"v/{key}"][0] = None
    path = write_set(tmp_path / "set.json", refs)
    assert "NCREF_REMAP='(null)=LOCATION'" in refusal(path)
    check(path, REMAP=f"(null)={tmp_path}/data")


@pytest.mark.parametrize("key", ["s/0", "s/"])
def test_both_keys_of_a_scalar(tmp_path, key):
    value = np.array(7.5)
    refs = array_refs("s", value, (), (), tmp_path / "data")
    refs[key] = refs.pop("s/0")
    check(write_set(tmp_path / "set.json", refs), value, "s")


def test_keys_that_zarr_would_not_ask_for_are_passed_over(tmp_path, refs):
    strays = ["v/0", "v/0.0.0", "v/2.0", "v/00.0", "v/0/0", "w/0.0", "0", "v/" + "9" * 30 + ".0"]
    check(write_set(tmp_path / "set.json", refs | dict.fromkeys(strays, "stray")))


@pytest.mark.parametrize("separator", [".", "/"])
def test_names_that_are_numbers(tmp_path, separator):
    arrays = {name: VALUES + i for i, name in enumerate(["0", "1", "0.5", "t2.5"])}
    refs = {}
    for name, values in arrays.items():
        refs |= array_refs(name, values, ("y", "x"), (2, 3), tmp_path / "data")
        refs[f"{name}/.zarray"] = zarray(refs, name, dimension_separator=separator)
        for key in CHUNK_KEYS:
            refs[f"{name}/{key.replace('.', separator)}"] = refs.pop(f"{name}/{key}")
    play(write_set(tmp_path / "set.json", refs), arrays, [(name, ()) for name in arrays])


def test_a_sparse_grid_costs_what_it_holds(tmp_path, refs):
    far = 10**8
    refs["v/.zarray"] = zarray(refs, shape=[4 * far, 6 * far], fill_value=-1)
    refs[f"v/{far}.{far}"] = refs["v/1.1"]
    path = write_set(tmp_path / "set.json", refs)
    output = tmp_path / "values"
    corner = f"read v {2 * far - 1} 2 {3 * far} 2\n"
    with_driver(built("play_reads"), path, output, input=corner)
    assert np.fromfile(output).tolist() == [-1, -1, 15, 16]


def test_an_absent_chunk_is_fill_unless_strict(tmp_path, refs):
    refs |= {"v/.zarray": zarray(refs, fill_value=-1), "v/1.1": None}
    path = write_set(tmp_path / "set.json", refs)
    expected = VALUES.copy()
    expected[2:, 3:] = -1
    check(path, expected)
    [failure, _] = play(path, {}, ["read v 0 4 0 6"], STRICT="on")
    assert "variable v, chunk 1.1: the chunk is absent" in failure.stderr


BROKEN = {
    "short pointer": ({"v/0.1": ["data", 0]}, ['key "v/0.1"', "[url, offset, length]"]),
    "negative offset": ({"v/0.1": ["data", -1, 24]}, ['key "v/0.1"', "whole numbers"]),
    "huge length": ({"v/0.1": ["data", 0, 2**63]}, ['key "v/0.1"', "below 2^50"]),
    "number as chunk": ({"v/0.1": 5}, ['key "v/0.1"', "expected a string"]),
    "bad base64": ({"v/0.1": "base64:a=bc"}, ['key "v/0.1"', "base64"]),
    "cut metadata": ({"v/.zattrs": '{"a": '}, ['key "v/.zattrs"', "cut short"]),
    "list as metadata": ({"v/.zattrs": "[]"}, ['key "v/.zattrs"', "not a JSON object"]),
    "deep metadata": ({"v/.zattrs": "[" * 5000}, ['key "v/.zattrs"', "nests deeper"]),
    "missing metadata": ({"v/.zattrs": ["gone"]}, ['key "v/.zattrs"', "gone"]),
    "unknown template": ({"v/0.1": ["{{u}}", 0, 24]}, ['no template "u"']),
    "a filter": ({"v/0.1": ["{{1 | string}}", 0, 24]}, ["| string"]),
    "stripped space": ({"v/0.1": ["{{- 1 }}", 0, 24]}, ["{{- are not supported"]),
    "a comment": ({"v/0.1": ["{{t}}{# note #}", 0, 24]}, ["{# comments #}"]),
    "wrong length": ({"v/0.1": ["data", 0, 20]}, ["variable v, chunk 0.1", "20 bytes", "24"]),
    "missing target": ({"v/0.1": ["gone", 0, 24]}, ["variable v, chunk 0.1", "gone", "REMAP"]),
}


@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_set_is_told_the_file_key_and_cause(tmp_path, refs, fault):
    changes, parts = BROKEN[fault]
    line = refusal(write_set(tmp_path / "broken.json", refs | changes, templates={"t": "data"}))
    assert [part for part in ["broken.json", *parts] if part not in line] == []


def test_a_length_that_the_chunk_cannot_have_is_refused_without_a_request(server):
    refs = array_refs("v", VALUES, ("y", "x"), (4, 6), server.root / "data", level=1)
    refs["v/0.0"] = [server.url("data"), 0, 2**31]
    assert "cannot be 2147483648 bytes" in refusal(write_set(server.root / "set.json", refs))
    assert server.requests == []


def test_keys_with_the_wrong_separator_are_not_read_as_fill(tmp_path, refs):
    refs["v/.zarray"] = zarray(refs, dimension_separator="/")
    assert "dimension_separator" in refusal(write_set(tmp_path / "set.json", refs))


HUGE_GEN = {"key": "v/{{i}}", "url": "u", "dimensions": {"i": {"stop": 10**12}}}
REFUSED = {
    "cut short": lambda refs: json.dumps(refs).encode()[:-30],
    "the end of the set": lambda refs: json.dumps(refs).encode() * 2,
    "gzip stream is damaged": lambda refs: gzip.compress(json.dumps(refs).encode())[:-6],
    "only versions 0 and 1": lambda refs: json.dumps({"version": 2, "refs": refs}).encode(),
    "no .zgroup and no .zarray": lambda refs: json.dumps(version_1({})).encode(),
    "limit of 50000000": lambda refs: json.dumps(version_1(refs) | {"gen": [HUGE_GEN]}).encode(),
    "a list of reference sets": lambda refs: json.dumps([version_1(refs)] * 2).encode(),
    "UTF-16": lambda refs: json.dumps(refs).encode("utf-16"),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_cannot_be_opened_is_called_what_it_is(tmp_path, refs, cause):
    path = tmp_path / "set.json"
    path.write_bytes(REFUSED[cause](refs))
    assert cause in refusal(path)


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"plain text\n",
        b'{"name": "x", "version": 1}',
        b"[1, 2]",
        b"{ no JSON",
        gzip.compress(b"CDF\1"),
    ],
)
def test_other_files_get_the_hosts_own_answer(tmp_path, content):
    path = tmp_path / "other.json"
    path.write_bytes(content)
    ours = with_driver("ncdump", path, check=False)
    assert ours.stderr == run("ncdump", path, check=False).stderr
    assert ours.returncode != 0


def test_a_large_set_is_parsed_once_until_it_changes(tmp_path, refs):
    path = write_set(tmp_path / "set.json", padded(refs))
    os.utime(path, (time.time() - 60,) * 2)
    first, again = play(path, {"v": VALUES}, ["stats", "close", "reopen", ("v", ())])
    assert first.bytes == path.stat().st_size
    assert again.bytes - first.bytes == VALUES.nbytes

    refs["v/0.0"] = refs["v/1.1"]
    changed = write_set(tmp_path / "changed.json", padded(refs))
    program = (
        "import netCDF4, os, sys\n"
        "print(netCDF4.Dataset(sys.argv[1])['v'][0, 0])\n"
        "os.replace(sys.argv[2], sys.argv[1])\n"
        "print(netCDF4.Dataset(sys.argv[1])['v'][0, 0])\n"
    )
    assert with_driver("/usr/bin/python3", "-c", program, path, changed).stdout == "0\n15\n"
