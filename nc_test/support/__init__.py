"""What the Python tests share. It needs only Debian's packages, except for `kerchunk_sets`."""
