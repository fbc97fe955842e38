#!/usr/bin/env bash
# Install a wheel, an sdist and the last commit outside the checkout, and run the main job from each.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH

python -m build --outdir dist "$checkout" >build.log 2>&1 || { cat build.log; exit 1; }
python -m venv env # one for all three, so that the dependencies install once
for source in dist/*.whl dist/*.tar.gz "git+file://$checkout"; do
    echo "-- $source"
    env/bin/pip install -q --no-compile "$source"
    env/bin/python - <<'PYTHON'
from importlib.util import find_spec
from pathlib import Path

package = Path(find_spec("massnb").origin).parent
assert package.is_relative_to(Path("env").resolve()), f"massnb came from {package}"
assert (package / "py.typed").exists(), "py.typed is missing"
assert not find_spec("nbdev") and not find_spec("fastcore"), "development tools were installed"
PYTHON
    env/bin/python -m massnb | tee first.log
    env/bin/python -m massnb >second.log
    if ! grep -q Compiling first.log || grep -q Compiling second.log; then
        echo "The first run, and only the first, must say that it compiles."
        exit 1
    fi
    rm massnb-demo.png # fails if no figure was saved
    env/bin/pip uninstall -q -y massnb
    rm -rf env/lib/*/site-packages/massnb # compiled code, which pip does not know of
done
