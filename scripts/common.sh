# shellcheck shell=bash disable=SC2034
# Read by the other scripts: where things are, and how they fail.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$(realpath -m "${NCREF_BUILD:-$root/build}")
envs=$(realpath -m "${NCREF_ENVS:-$HOME/.cache/ncref/envs}")

fail() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# Prints the comment at the top of the calling script.
usage() {
    sed -n '2,/^[^#]/s/^# \?//p' "$0" | grep -v '^shellcheck' >&2
    exit 2
}

# The sanitizers of GCC 12 and clang 14 cannot place their shadow memory under a recent kernel's
# random layout.
with_fixed_layout() {
    if setarch --addr-no-randomize true 2>/dev/null; then
        setarch --addr-no-randomize "$@"
    else
        "$@"
    fi
}

# Serves a folder on loopback at $origin, until the calling script's end closes the server's input.
serve() {
    coproc server { exec python3 "$root/nc_test/support/server.py" "$1"; }
    read -r origin <&"${server[0]}"
    export no_proxy=127.0.0.1
}

# Runs a command, and shows its output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || fail "$* failed:"$'\n'"$output"
}
