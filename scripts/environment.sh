# Sourced by the other scripts. `prepare FILE` brings .venv to the versions that FILE pins.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv

find_python() {
    for python in ${PYTHON:-python3 python3.13 python3.12 python3.11 python}; do
        "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo "$python" && return
    done
    echo "aleloop needs Python 3.11 or later: put one on PATH, or name it in PYTHON" >&2
    return 1
}

prepare() {
    local pins=$root/requirements/$1 stamp=$venv/$1.stamp wanted python
    # A virtual environment breaks when it is moved, so its place is part of the stamp.
    wanted="$root $(cat "$pins" "$root/pyproject.toml" | cksum)"
    [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ] && return
    echo "Installing the pinned libraries into $venv (once) ..." >&2
    if ! "$venv/bin/python" -m pip --version >/dev/null 2>&1; then
        python=$(find_python)
        "$python" -m venv --clear "$venv" >&2
    fi
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --no-deps \
        --requirement "$pins" --editable "$root" >&2
    echo "$wanted" >"$stamp"
}
