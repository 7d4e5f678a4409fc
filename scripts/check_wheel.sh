#!/usr/bin/env bash
# Builds the wheel, installs it alone in a new environment outside the checkout, and uses it there.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
place=$(mktemp -d)
trap 'rm -rf "$place"' EXIT
cd "$place"

pip=("$root/.venv/bin/python" -m pip --quiet)
"${pip[@]}" wheel --no-deps "$root"
"$root/.venv/bin/python" -m venv --without-pip env
"${pip[@]}" --python env/bin/python install --no-compile --constraint "$root/constraints.txt" adp-*.whl

env/bin/adp sim2sim
for file in env/share/adp_control/launch/humanoid.launch.py \
  env/lib/*/site-packages/adp_{core/config/study.yaml,training/{engines/cpp/engine,learning/cpp/passes}.cpp}; do
  test -s "$file" || { echo "The wheel lacks $file" >&2 && exit 1; }
done
env/bin/adp train 2>error || true
grep "pip install 'adp\[train\]'" error
