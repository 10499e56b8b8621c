# Sourced by the scripts beside it. Sets $root and $python, and defines `prepare` and its like for npm.

root=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd -P)
venv=$root/.venv
python=$venv/bin/python

fail() {
    echo "$0: $1" >&2
    exit 1
}

is_recent() {
    "$1" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null
}

make_venv() {
    # Those that the pins are made for come first.
    for candidate in ${PYTHON:+"$PYTHON"} python3.13 python3.12 python3.11 python3 python; do
        if is_recent "$candidate"; then
            "$candidate" -m venv --clear --without-pip "$venv" || fail "could not make $venv."
            return
        fi
    done
    fail "Python 3.11 or newer was not found. Install it, or set PYTHON to its path."
}

run_pip() {
    if "$python" -m pip --version >/dev/null 2>&1 || "$python" -m ensurepip >/dev/null 2>&1; then
        "$python" -m pip "$@"
        return
    fi
    # Debian packs ensurepip apart from Python, but may have a pip outside the environment.
    base=$("$python" -c 'import os, sys; print(os.path.realpath(sys.executable))')
    "$base" -m pip --version >/dev/null 2>&1 || fail "this Python has no pip. On Debian: apt-get install python3-venv"
    "$base" -m pip --python "$python" "$@"
}

# prepare [EXTRA]: makes .venv hold this checkout and its pinned dependencies, unless it already does.
prepare() {
    stamp=$venv/installed${1:+-$1}
    wanted="$root $(cat "$root/pyproject.toml" "$root/constraints.txt" | cksum)"
    if [ -x "$python" ] && [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ]; then
        return
    fi
    is_recent "$python" || make_venv
    echo "Installing into $venv ..." >&2
    # No earlier stamp holds from here on, even if this is interrupted.
    grep -qsxF "$wanted" "$venv/installed" || rm -f "$venv"/installed*
    (cd "$root" && run_pip install --quiet --disable-pip-version-check -c constraints.txt -e ".${1:+[$1]}") >&2 ||
        fail "the installation failed."
    echo "$wanted" | tee "$venv/installed" >"$stamp"
}

# npm_install: makes ./node_modules hold what ./package.json pins, unless it already does. No package's script runs.
npm_install() {
    cmp -s package.json node_modules/.installed && return
    echo "Installing into $PWD/node_modules ..." >&2
    npm install --no-package-lock --ignore-scripts --no-audit --no-fund --loglevel error >&2 ||
        fail "the npm packages could not be installed."
    cp package.json node_modules/.installed
}

# prepare_clients: installs the agent clients and their validators into tests/clients.
prepare_clients() (
    command -v npm >/dev/null || fail "this needs Node 20 or newer with npm on PATH."
    cd "$root/tests/clients"
    npm_install
    # It links this platform's program, which npm has just installed, into place.
    node node_modules/@anthropic-ai/claude-code/install.cjs >&2
)
