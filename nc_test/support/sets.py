"""Reference sets of the shape that Kerchunk writes, made with h5py and numpy alone.

The functions return the flat mapping of keys, which a test may edit before write_set.
"""

import base64
import itertools
import json
import zlib
from pathlib import Path

import h5py
import numpy as np

_BOOKKEEPING = {
    "CLASS",
    "DIMENSION_LIST",
    "NAME",
    "REFERENCE_LIST",
    "_FillValue",
    "_NCProperties",
    "_Netcdf4Coordinates",
    "_Netcdf4Dimid",
    "_nc3_strict",
}
_GROUP = json.dumps({"zarr_format": 2})


def write_set(path, refs, version=1, **top_level):
    """Writes a set and returns its path. `top_level` takes templates and gen."""
    document = {"version": 1, **top_level, "refs": refs} if version == 1 else refs
    Path(path).write_text(json.dumps(document))
    return Path(path)


def make_set(source, target=None, inline_below=0):
    """Writes SOURCE.json beside a netCDF-4 file, and returns its path."""
    return write_set(Path(source).with_suffix(".json"), hdf5_refs(source, target, inline_below))


def inline(data):
    return "base64:" + base64.b64encode(data).decode()


def hdf5_refs(source, target=None, inline_below=0):
    """References to a netCDF-4 file, which they call `target` (by default, its path)."""
    refs = {}
    with h5py.File(source) as file, open(source, "rb") as raw:

        def reference(offset, size):
            if size >= inline_below:
                return [target or str(source), offset, size]
            raw.seek(offset)
            return inline(raw.read(size))

        def visit(name, item):
            prefix = f"{name}/" if name else ""
            if isinstance(item, h5py.Group):
                keys = {".zgroup": _GROUP, ".zattrs": json.dumps(_attributes(item))}
            elif b"but not a netCDF variable" not in item.attrs.get("NAME", b""):
                keys = _dataset_keys(item, reference)
            else:
                keys = {}
            refs.update({prefix + key: value for key, value in keys.items()})

        visit("", file)
        file.visititems(visit)
    return refs


def array_refs(name, values, dims, chunks, path, target=None, level=None, attrs=None, fill=None):
    """Appends the chunks of a numpy array to the file `path`, deflated if `level` is given."""
    compressor = None if level is None else {"id": "zlib", "level": level}
    keys = {
        ".zarray": _zarray(values.shape, chunks, values.dtype.str, fill, None, compressor),
        ".zattrs": json.dumps({"_ARRAY_DIMENSIONS": list(dims), **(attrs or {})}),
    }
    counts = [-(-length // size) for length, size in zip(values.shape, chunks, strict=True)]
    with open(path, "ab") as file:
        for index in itertools.product(*map(range, counts)):
            data = _padded_chunk(values, index, chunks).tobytes()
            data = data if level is None else zlib.compress(data, level)
            keys[_chunk_key(index)] = [target or str(path), file.tell(), len(data)]
            file.write(data)
    return {".zgroup": _GROUP} | {f"{name}/{key}": value for key, value in keys.items()}


def _padded_chunk(values, index, chunks):
    window = (slice(i * size, (i + 1) * size) for i, size in zip(index, chunks, strict=True))
    part = values[(*window, ...)]
    chunk = np.zeros(chunks, values.dtype)
    chunk[tuple(map(slice, part.shape))] = part
    return chunk


def _chunk_key(index):
    return ".".join(map(str, index)) or "0"


def _zarray(shape, chunks, dtype, fill, filters, compressor=None):
    return json.dumps(
        {
            "shape": list(shape),
            "chunks": list(chunks),
            "dtype": dtype,
            "fill_value": fill,
            "order": "C",
            "filters": filters,
            "dimension_separator": ".",
            "compressor": compressor,
            "zarr_format": 2,
        }
    )


def _dataset_keys(dataset, reference):
    shape = dataset.shape
    attributes = {"_ARRAY_DIMENSIONS": _dimension_names(dataset), **_attributes(dataset)}
    keys = {".zattrs": json.dumps(attributes)}
    first_key = _chunk_key([0] * len(shape))
    if dataset.dtype == object:
        strings = np.asarray(dataset.asstr()[()], object).reshape(shape or 1).tolist()
        keys[".zarray"] = _zarray(shape, shape, "|O", None, [{"id": "json2"}])
        keys[first_key] = json.dumps([*strings, "|O", list(shape)])
        return keys
    chunks = dataset.chunks or shape
    keys[".zarray"] = _zarray(shape, chunks, dataset.dtype.str, _fill(dataset), _filters(dataset))
    if dataset.chunks:
        for number in range(dataset.id.get_num_chunks()):
            info = dataset.id.get_chunk_info(number)
            index = np.array(info.chunk_offset, int) // chunks
            keys[_chunk_key(index)] = reference(info.byte_offset, info.size)
    elif dataset.id.get_offset() is not None:
        keys[first_key] = reference(dataset.id.get_offset(), dataset.id.get_storage_size())
    return keys


def _dimension_names(dataset):
    if h5py.h5ds.is_scale(dataset.id):
        return [Path(dataset.name).name]
    return [
        Path(scales[0].name).name if len(scales) else f"phony_dim_{axis}"
        for axis, scales in enumerate(dataset.dims)
    ]


def _filters(dataset):
    plist = dataset.id.get_create_plist()
    filters = []
    for number in range(plist.get_nfilters()):
        code, _, parameters, _ = plist.get_filter(number)
        if code == h5py.h5z.FILTER_DEFLATE:
            filters.append({"id": "zlib", "level": parameters[0]})
        elif code == h5py.h5z.FILTER_SHUFFLE:
            filters.append({"id": "shuffle", "elementsize": dataset.dtype.itemsize})
        elif code == h5py.h5z.FILTER_FLETCHER32:
            filters.append({"id": "fletcher32"})
        else:
            raise ValueError(f"{dataset.name} has HDF5 filter {code}")
    return filters or None


def _fill(dataset):
    if "_FillValue" not in dataset.attrs:
        return None
    value = np.ravel(dataset.attrs["_FillValue"])[0].item()
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value if np.isfinite(value) else json.dumps(value)


def _attributes(item):
    return {name: _plain(item.attrs[name]) for name in item.attrs if name not in _BOOKKEEPING}


def _plain(value):
    if isinstance(value, h5py.Empty):
        return ""
    items = [
        each.decode() if isinstance(each, bytes) else each for each in np.ravel(value).tolist()
    ]
    return items[0] if len(items) == 1 else items
