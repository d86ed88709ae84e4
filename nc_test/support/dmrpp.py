"""Writes DMR++ documents for HDF5 files, from what h5py tells of them."""

from xml.sax.saxutils import escape, quoteattr

import h5py
import numpy as np

PLACEHOLDER = "OPeNDAP_DMRpp_DATA_ACCESS_URL"
FILTERS = {1: "deflate", 2: "shuffle", 3: "fletcher32"}


def document(body, href=PLACEHOLDER, version='dmrpp:version="3.21.1"'):
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n<Dataset xmlns:dmrpp="urn:dmrpp" name="granule" '
        f"dmrpp:href={quoteattr(href)} {version}>\n{body}\n</Dataset>\n"
    )


def describe(path, **options):
    """Writes PATH.dmrpp, and returns its path."""
    with h5py.File(path) as file:
        text = document(_group(file["/"]), **options)
    target = path.with_name(path.name + ".dmrpp")
    target.write_text(text)
    return target


def _type(dtype):
    if dtype.kind in "SUO":
        return "String"
    return {"i": "Int", "u": "UInt", "f": "Float"}[dtype.kind] + str(8 * dtype.itemsize)


def _attribute(name, value):
    values = np.atleast_1d(value)
    texts = (each.decode() if isinstance(each, bytes) else str(each) for each in values)
    inner = "".join(f"<Value>{escape(text)}</Value>" for text in texts)
    return f'<Attribute name={quoteattr(name)} type="{_type(values.dtype)}">{inner}</Attribute>'


def _attributes(item):
    names = [name for name in item.attrs if not name.endswith("_LIST")]
    return "".join(_attribute(name, item.attrs[name]) for name in names)


def _group(group):
    arrays = {name: item for name, item in group.items() if isinstance(item, h5py.Dataset)}
    scales = {name: item for name, item in arrays.items() if h5py.h5ds.is_scale(item.id)}
    scales = dict(sorted(scales.items(), key=lambda each: each[1].attrs["_Netcdf4Dimid"]))
    parts = [f'<Dimension name="{name}" size="{len(item)}"/>' for name, item in scales.items()]
    parts += [_array(name, item) for name, item in arrays.items()]
    parts += [_attributes(group)]
    if unlimited := [name for name, item in scales.items() if item.maxshape[0] is None]:
        inner = _attribute("Unlimited_Dimension", unlimited)
        parts += [f'<Attribute name="DODS_EXTRA" type="Container">{inner}</Attribute>']
    parts += [f'<Group name="{n}">{_group(g)}</Group>' for n, g in group.items() if n not in arrays]
    return "\n".join(parts)


def _array(name, array):
    is_scale = h5py.h5ds.is_scale(array.id)
    dims = "".join(
        f'<Dim name="{(array if is_scale else dim[0]).name}"/>'
        if is_scale or len(dim)
        else f'<Dim size="{size}"/>'
        for dim, size in zip(array.dims, array.shape, strict=True)
    )
    tag = _type(array.dtype)
    if tag == "String":
        dims += f'<dmrpp:FixedLengthStringArray string_length="{array.dtype.itemsize}"/>'
    return f'<{tag} name="{name}">{dims}{_attributes(array)}{_chunks(array)}</{tag}>'


def _chunks(array):
    properties = array.id.get_create_plist()
    filters = (FILTERS[properties.get_filter(i)[0]] for i in range(properties.get_nfilters()))
    fill = "" if array.dtype.kind == "S" else format(array.fillvalue, ".6g")
    order = "BE" if array.dtype.byteorder == ">" else "LE"
    inner = ""
    if array.chunks:
        sizes = " ".join(map(str, array.chunks))
        inner = f"<dmrpp:chunkDimensionSizes>{sizes}</dmrpp:chunkDimensionSizes>"
        for chunk in map(array.id.get_chunk_info, range(array.id.get_num_chunks())):
            inner += (
                f'<dmrpp:chunk offset="{chunk.byte_offset}" nBytes="{chunk.size}" '
                f'chunkPositionInArray="{list(chunk.chunk_offset)}" fm="{chunk.filter_mask}"/>'
            )
    elif offset := array.id.get_offset():
        inner = f'<dmrpp:chunk offset="{offset}" nBytes="{array.id.get_storage_size()}"/>'
    return (
        f'<dmrpp:chunks compressionType="{" ".join(filters)}" fillValue="{fill}" '
        f'byteOrder="{order}">{inner}</dmrpp:chunks>'
    )
