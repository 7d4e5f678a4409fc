#!/usr/bin/env bash
# Makes .venv with the extras named in $1, after installing whichever system packages are missing.
set -euo pipefail
cd "$(dirname "$0")/.."
extras=$1
PYTHON=${PYTHON:-python3}

refuse() { echo "$1" >&2 && exit 1; }

command -v apt-get >/dev/null ||
  refuse "This setup needs Debian or Ubuntu. Elsewhere: pip install . && adp sim2sim"
[[ -x .venv/bin/pip ]] && PYTHON=.venv/bin/python
minor=$("$PYTHON" -c "import sys; print(sys.version_info.minor)")
least=10
[[ $extras == *train* ]] && least=11
((minor >= least)) ||
  refuse "$PYTHON is 3.$minor, and this needs 3.$least. Delete any .venv, and add PYTHON=python3.11"
((minor <= 12)) ||
  refuse "$PYTHON is 3.$minor, and the robot's DDS binding works up to 3.12. Add PYTHON=python3.12"
if [[ ${ROS_VERSION:-} != 2 ]]; then
  extras+=,ros
elif [[ ${PYTHONPATH:-} != *python3.$minor/* ]]; then
  refuse "The sourced ROS is not for Python 3.$minor. Give its PYTHON=, or use a shell without ROS"
fi

packages=(g++ cyclonedds-dev cyclonedds-tools libosmesa6 libgl1)
[[ $extras == *dev* ]] && packages+=(chromium iproute2)
[[ $(command -v "$PYTHON") == /usr/bin/* ]] && packages+=(python3-dev python3-venv)

missing=()
for package in "${packages[@]}"; do
  [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
    missing+=("$package")
done
if ((${#missing[@]})); then
  echo "Installing system packages: ${missing[*]}"
  apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  "${apt[@]}" update
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}"
fi

[[ -x .venv/bin/pip ]] || "$PYTHON" -m venv .venv
pip=(.venv/bin/python -m pip install --quiet --constraint constraints.txt)
echo "Installing ADP into .venv, with the extras $extras"
"${pip[@]}" pip

# The DDS bindings are built against a folder with this layout, and remember its path. A wheel from
# pip's cache would remember another checkout's.
export CYCLONEDDS_HOME=$PWD/.venv/cyclonedds
mkdir -p "$CYCLONEDDS_HOME"
ln -sfn /usr/include "$CYCLONEDDS_HOME/include"
ln -sfn /usr/bin "$CYCLONEDDS_HOME/bin"
ln -sfn "/usr/lib/$(g++ -print-multiarch)" "$CYCLONEDDS_HOME/lib"
"${pip[@]}" --no-cache-dir cyclonedds
"${pip[@]}" --editable ".[$extras]"
