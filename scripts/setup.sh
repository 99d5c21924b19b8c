#!/bin/sh
# Make a virtual environment that holds bovw-sft, and see that it can render. Quick when all is in place.
# Usage: scripts/setup.sh [EXTRAS], such as scripts/setup.sh dev,cluster. PYTHON names the interpreter to use.
set -eu
cd "$(dirname "$0")/.."
extras=${1:-}
python=.venv/bin/python

fail() {
    printf '%s\n' "$@" >&2
    exit 1
}

# Install system packages if that needs no password, or else print the command that would.
install_packages() {
    reason=$1 debian=$2 fedora=$3
    if command -v apt-get >/dev/null; then
        command="apt-get update && apt-get install -y --no-install-recommends $debian"
    elif command -v dnf >/dev/null; then
        command="dnf install -y $fedora"
    else
        fail "$reason Install your system's equivalent of Debian's $debian, and run this again."
    fi
    if [ "$(id -u)" = 0 ]; then
        DEBIAN_FRONTEND=noninteractive sh -c "$command" >&2 && return
    elif sudo -n true 2>/dev/null; then
        sudo -n env DEBIAN_FRONTEND=noninteractive sh -c "$command" >&2 && return
    fi
    fail "$reason Run this command, and then try again:" "  sudo sh -c '$command'"
}

find_python() {
    for candidate in ${PYTHON:-python3 python3.13 python3.12 python3.11}; do
        if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$candidate"
            return
        fi
    done
    fail "bovw-sft needs Python 3.11 or newer. Install it, or name it: make PYTHON=/path/to/python3.11"
}

requirements() {
    "$python" - "$extras" <<'PYTHON'
import sys, tomllib
with open("pyproject.toml", "rb") as file:
    project = tomllib.load(file)["project"]
extras = [need for extra in sys.argv[1].split(",") if extra for need in project["optional-dependencies"][extra]]
print(*project["dependencies"], *extras, sep="\n")
PYTHON
}

installed_from_here() {
    [ -x .venv/bin/bovw-sft ] && "$python" -I - <<'PYTHON'
import importlib.util, pathlib, sys
spec = importlib.util.find_spec("bovw_sft")
sys.exit(not (spec and spec.origin and pathlib.Path(spec.origin).samefile("bovw_sft/__init__.py")))
PYTHON
}

can_render() {
    "$python" -c 'import moderngl; moderngl.create_context(require=330, standalone=True, backend="egl")' 2>/dev/null
}

if ! [ -x .venv/bin/pip ] || ! [ -x "$python" ]; then
    base=$(find_python)
    "$base" -c 'import ensurepip' 2>/dev/null ||
        install_packages "Python's venv module is missing." "$(basename "$base")-venv" python3-pip
    "$base" -m venv .venv
fi

# Only what is missing is installed, so this is safe while other processes use the environment.
wanted=.venv/requirements-$extras.txt
requirements >"$wanted.new"
if cmp -s "$wanted.new" "$wanted"; then
    rm "$wanted.new"
else
    echo "Installing Python packages into .venv" >&2
    "$python" -m pip install --quiet --disable-pip-version-check --requirement "$wanted.new"
    mv "$wanted.new" "$wanted"
fi
installed_from_here || "$python" -m pip install --quiet --disable-pip-version-check --no-deps --editable .
"$python" -m compileall -q bovw_sft # as pip does for a package that is not editable

if [ "$(uname)" = Linux ] && ! can_render; then
    install_packages "Rendering needs Mesa's EGL driver." \
        "libegl1 libgl1 libegl-mesa0 libgl1-mesa-dri" "mesa-libEGL mesa-libGL mesa-dri-drivers"
    can_render || fail "Mesa is installed, but EGL gives no OpenGL 3.3 context. Check the driver with eglinfo."
fi
