"""The least of an OPeNDAP (DAP2) server, as a hook: one data set, "ocean", of one variable."""

import struct

DEPTHS = (5, 50, 500)

_STRUCTURE = b"Dataset {\n    Int32 depth[level = %d];\n} ocean;\n" % len(DEPTHS)
_VALUES = struct.pack(f">{2 + len(DEPTHS)}i", len(DEPTHS), len(DEPTHS), *DEPTHS)
_BODIES = {
    "/ocean.dds": _STRUCTURE,
    "/ocean.das": b'Attributes {\n    depth {\n        String units "m";\n    }\n}\n',
    "/ocean.dods": _STRUCTURE + b"Data:\n" + _VALUES,
}


def serve_depths(request, reply):
    if request.path in _BODIES:
        reply.replace(200, _BODIES[request.path])
    else:
        reply.replace(400, b'Error {\n    code = 400;\n    message = "Unrecognized request";\n};\n')
