#!/bin/sh
# Installs rsretrieval for this user on Linux or macOS. Finds or fetches uv, which finds or
# fetches a Python for install.py. Arguments go to install.py.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

if [ -d "$here/../wheels" ]; then # an offline bundle
    uv=$here/../uv
    export UV_OFFLINE=1
elif command -v uv >/dev/null; then
    uv=uv
elif python3 -m pip install --quiet --target "$scratch" uv 2>/dev/null; then
    uv=$scratch/bin/uv
else
    echo "Downloading uv." >&2
    address=https://astral.sh/uv/install.sh
    curl -fsSL -o "$scratch/get-uv.sh" "$address" || wget -O "$scratch/get-uv.sh" "$address"
    UV_UNMANAGED_INSTALL=$scratch sh "$scratch/get-uv.sh"
    uv=$scratch/uv
fi

"$uv" run --no-project --python "$(cat "$here/python-version")" "$here/install.py" "$@"
