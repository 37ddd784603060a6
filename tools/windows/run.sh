#!/usr/bin/env bash
# Runs route.py on a Windows Python under Wine. Usage: run.sh FOLDER [STEP...], in the repository. Needs wine and micromamba.
set -euo pipefail
mkdir -p "$1"
home=$(realpath "$1")
# Wine's own C runtime cannot load NumPy.
export WINEPREFIX="$home/prefix" WINEDEBUG=-all WINEDLLOVERRIDES=ucrtbase=n,b LC_ALL=C.UTF-8
[ -e "$home/py/python.exe" ] || micromamba create -y -q -p "$home/py" --platform win-64 -c conda-forge python=3.11 pip
[ -d "$WINEPREFIX" ] || wine winecfg -v win10
rm -f "$home"/*.whl
.venv/bin/python -m hatchling build -t wheel -d "$home"
wine "$home/py/python.exe" -X utf8 tools/windows/route.py "Z:$home" "${@:2}" </dev/null 2>&1 | cat
