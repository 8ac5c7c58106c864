#!/bin/sh
# Double-click this to start Survcore. The first start installs it, and takes a few minutes.
cd "$(dirname "$0")" || exit
PATH="$PATH:$HOME/.local/bin:/opt/homebrew/bin"
if ! command -v uv >/dev/null; then
    echo "Survcore needs uv, a free installer for Python programs. Press Return to install it, or close this window."
    read -r _ || exit
    curl -LsSf https://astral.sh/uv/install.sh | sh
fi
exec uv run --python 3.13 survcore "$@"
