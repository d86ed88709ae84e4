"""Running programs, with the driver and without.

Each function that runs one returns a CompletedProcess with text output, and takes:
    env     variables to add; None removes one
    check   whether a status other than 0 fails the test; a crash or sanitizer report always does
and whatever else subprocess.run takes.
"""

import os
import shlex
import subprocess
import sys
import textwrap
import time
from pathlib import Path

from support import environment, paths


def run(*command, env=None, check=True, timeout=120, text=True, **options):
    """A program without the driver, or a tool from the build tree."""
    arguments = [str(argument) for argument in command]
    variables = {**os.environ, **_sanitizer_variables(arguments), **(env or {})}
    result = subprocess.run(
        arguments,
        env={name: str(value) for name, value in variables.items() if value is not None},
        capture_output=True,
        timeout=timeout,
        text=text,
        errors="backslashreplace" if text else None,
        **options,
    )
    broke = result.returncode < 0 or result.returncode == environment.SANITIZER_EXIT_STATUS
    if broke or (check and result.returncode != 0):
        raise AssertionError(
            f"{shlex.join(arguments)} ended with status {result.returncode}\n"
            f"{result.stdout[-2000:]}\n{result.stderr[-8000:]}"
        )
    return result


def ncref(*arguments, **options):
    """The command."""
    return run(paths.NCREF, *arguments, **options)


def with_driver(*command, **options):
    """A program under `ncref run`."""
    return ncref("run", *command, **options)


def making_calls(text, cwd, **env):
    """A Python program that uses support/calls.py, under `ncref run`."""
    program = "from support.calls import *\n" + textwrap.dedent(text)
    env["PYTHONPATH"] = paths.SOURCE / "nc_test"
    return with_driver(sys.executable, "-BS", "-c", program, cwd=cwd, env=env)


def loading_driver(*command, env=None, **options):
    """A program that gets the driver by itself: by -lncref, .ncrc or an LD_PRELOAD in `env`."""
    variables = environment.sanitizer_variables(check_leaks=False)
    preloads = [each["LD_PRELOAD"] for each in (variables, env or {}) if "LD_PRELOAD" in each]
    preload = ":".join(map(str, preloads)) or None
    return run(*command, env={**variables, **(env or {}), "LD_PRELOAD": preload}, **options)


def wait_until(condition):
    """For what a running program does without telling."""
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


def _sanitizer_variables(arguments):
    if not Path(arguments[0]).is_relative_to(paths.BUILD):
        return {}
    program = arguments[2] if arguments[1:2] == ["run"] and arguments[2:] else arguments[0]
    # Other people's programs leak.
    return environment.sanitizer_variables(check_leaks=Path(program).is_relative_to(paths.BUILD))
