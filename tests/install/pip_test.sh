#!/usr/bin/env bash
# Installs the Python package from a wheel of the checkout and from the git URL of its HEAD, each into a new environment,
# and compares its predictions with the program's: pip_test.sh [BUILD].
source "$(dirname "$0")/common.sh"

"$build/bin/write-tiny-transformers" .
export IMPASTO_EMBEDDING_CACHE_GB=0
"$build/bin/impasto" adapt --photos photos --art sketches -o run
"$build/bin/impasto" predict run sketches -o tags.csv

# check_package ENVIRONMENT
check_package() {
  "$1/bin/python" - "$1" <<'PYTHON'
import pathlib, sys, impasto
impasto.adapt(photos="photos", art="sketches", output=f"{sys.argv[1]}-run")
impasto.predict(f"{sys.argv[1]}-run", "sketches", output=f"{sys.argv[1]}.csv")
assert {"_core.pyi", "py.typed"} <= {file.name for file in pathlib.Path(impasto.__file__).parent.iterdir()}
PYTHON
  cmp tags.csv "$1.csv"
}

python3 -m venv from-wheel
env -u OMP_NUM_THREADS from-wheel/bin/pip wheel --no-deps "$checkout"
from-wheel/bin/pip install impasto-*.whl
check_package from-wheel

python3 -m venv from-git
env -u OMP_NUM_THREADS from-git/bin/pip install "git+file://$checkout@$(git -C "$checkout" rev-parse HEAD)"
check_package from-git
