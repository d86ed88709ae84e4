"""The environment variables that tests and their programs run with."""

import os

from support import paths

SUPPRESSIONS = paths.SOURCE / "nc_test/suppressions"
SANITIZER_EXIT_STATUS = 97


def clean(home):
    """Built from nothing, so that no proxy, credential or setting of the user's comes along."""
    return {
        "HOME": str(home),
        "PATH": "/usr/bin:/bin:/usr/sbin",
        "LANG": "C.UTF-8",
        "TZ": "UTC",
        "TMPDIR": os.environ.get("TMPDIR", "/tmp"),
        "HDF5_USE_FILE_LOCKING": "FALSE",
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_GCE_CHECK": "true",
        "OPENBLAS_NUM_THREADS": "1",
        # Where these are set, older builds of OpenBLAS need them.
        **{name: value for name, value in os.environ.items() if name.startswith("OPENBLAS_")},
    }


def preloading(name):
    """The variable that preloads a library of preloads/, behind any sanitizer's runtime."""
    runtime = sanitizer_variables(check_leaks=False).get("LD_PRELOAD", "")
    return {"LD_PRELOAD": f"{runtime}:{paths.built(name)}".strip(":")}


def sanitizer_variables(check_leaks):
    """What lets any program load a sanitized driver. Nothing in an ordinary build."""
    if not paths.SANITIZERS:
        return {}
    exit_status = f"exitcode={SANITIZER_EXIT_STATUS}"
    # Preloaded libraries start last. If p11-kit, which libcurl brings, starts first, ASan sets
    # itself up inside newlocale and spoils the locale's lock, and the program hangs at its exit.
    late_starters = ":libp11-kit.so.0" if "address" in paths.SANITIZERS else ""
    return {
        "LD_PRELOAD": paths.SANITIZER_RUNTIME + late_starters,
        # The loader may precede the runtime, as it replaces nothing that the runtime does.
        "ASAN_OPTIONS": f"{exit_status}:verify_asan_link_order=0:allocator_may_return_null=1"
        f":detect_leaks={int(check_leaks)}",
        "LSAN_OPTIONS": f"suppressions={SUPPRESSIONS}/leaks.txt:print_suppressions=0",
        "UBSAN_OPTIONS": f"{exit_status}:print_stacktrace=1",
        "TSAN_OPTIONS": f"{exit_status}:halt_on_error=1:die_after_fork=0:atexit_sleep_ms=20"
        f":allocator_may_return_null=1:suppressions={SUPPRESSIONS}/races.txt",
    }
