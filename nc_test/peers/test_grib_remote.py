"""GRIB files at a URL: their indexes, and messages that change."""

import numpy as np
import pytest

from support import grib
from support.commands import ncref
from support.grib import assert_has_fields, message
from support.reading import read_all
from support.session import Session

pytestmark = pytest.mark.filterwarnings("ignore")

LARGE = (120, 360)  # 86 kB a message


@pytest.fixture(scope="module")
def large_messages():
    return [message(seed=n, shape=LARGE, step=n, holes=n == 7) for n in range(40)]


@pytest.mark.parametrize("index", ["idx", "index", None])
def test_a_remote_file_is_indexed_without_its_values(large_messages, server, tmp_path, index):
    path = grib.write(tmp_path / "t.grib2", large_messages, index)
    with Session(server.url(path)) as session:
        assert len(server.requests) <= 40 + 6
        assert server.bytes_sent < path.stat().st_size / 80
        ends = [request.range[1] for request in server.requests if request.path == "/t.grib2"]
        # With an index, the end of the message with a bitmap is asked for after all the starts.
        assert (ends == sorted(ends)) == (index is None)
        expected = np.stack([field.values for field in grib.fields(path)])
        np.testing.assert_array_equal(session.read("t").reshape(40, -1), expected)


def test_a_wrong_index_changes_nothing(large_messages, server, tmp_path):
    small = message(seed=99, shape=LARGE, step=99, packingType="grid_ccsds", holes=True)
    messages = large_messages[:6]
    earlier = {
        "repacked": [small, *messages[1:]],
        "shorter": messages[:3],
        "longer": large_messages,
        "merged": [b"".join(messages[:3]), *messages[3:]],
    }
    for name, its_messages in earlier.items():
        grib.write(tmp_path / f"{name}.grib2", its_messages, "idx")
    (tmp_path / "pickled.grib2.idx").write_bytes(bytes(range(256)) * 20)
    (tmp_path / "page.index").write_text("<html>Please log in</html>")
    names = [*earlier, "pickled", "page", "denied"]
    files = [grib.write(tmp_path / f"{name}.grib2", messages) for name in names]
    server.hook = lambda request, reply: request.path == "/denied.grib2.idx" and reply.replace(403)
    results, complaints = read_all(*map(server.url, files))
    assert complaints == ""
    for variables in results:
        assert_has_fields(variables, grib.fields(files[0]))


def test_a_read_notices_that_its_message_is_another(large_messages, server, tmp_path):
    """Nothing that the server says of the file has changed."""
    path = grib.write(tmp_path / "t.grib2", large_messages, "idx")
    server.hook = lambda _, reply: reply.headers.update({"ETag": None, "Last-Modified": None})
    later = grib.write(tmp_path / "later.grib2", [message(shape=LARGE, step=99)])
    ncref("scan", server.url(path), server.url(later), "-o", tmp_path / "set.json")
    env = {"NCREF_READAHEAD": "off"}
    with Session(server.url(path), env) as opened, Session(tmp_path / "set.json", env) as scanned:
        swapped = list(large_messages)
        swapped[20], swapped[21] = swapped[21], swapped[20]
        grib.write(path, swapped)
        for session in opened, scanned:
            assert session.read("t", 20) is None
            assert "has changed since it was scanned" in session.complaints
