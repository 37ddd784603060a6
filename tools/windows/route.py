"""A TA's route from `new` to `package`, then a student's from the zip to a hand-in, on Windows.

Usage: route.py FOLDER [STEP...], where FOLDER has mlgrade's wheel. It uses only the standard library.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import time
import zipfile
from pathlib import Path

HOME, LOCK = Path(sys.argv[1]), Path(__file__).resolve().parents[2] / "requirements.lock"
COURSE, WORK = HOME / "course", HOME / "내 과제" / "hw1"
STAFF, MLGRADE = HOME / "staff/Scripts/mlgrade", r".venv\Scripts\mlgrade"
RIGHT = "    return (test - train.mean(0)) / train.std(0)\n"
failures = []


def run(title: str, command: str, folder: Path, *expected: str, typed: str = "") -> None:
    started = time.monotonic()
    done = subprocess.run(
        command, shell=True, cwd=folder, input=typed, capture_output=True, encoding="utf-8", errors="replace"
    )
    said = done.stdout + done.stderr
    missing = [words for words in expected if words not in said] + re.findall("Traceback|autograder failed", said)
    print(f"{'FAILED' if missing else 'ok':7}{title} ({time.monotonic() - started:.0f} s)", flush=True)
    if missing:
        failures.append(title)
        print(f"Over {missing}:\n{said[-3000:]}", flush=True)


def write_answer(body: str, below: str = "", encoding: str = "utf-8") -> None:
    (WORK / "scaling.py").write_text(f"import numpy as np\n\n\ndef standardise(train, test):\n{body}{below}", encoding)


def staff() -> None:
    if not (HOME / "staff").exists():
        run("TA: venv", f'"{sys.executable}" -m venv staff', HOME)
    wheel, pip = next(HOME.glob("mlgrade-*.whl")), r"staff\Scripts\python -m pip install"
    run("TA: install", f'{pip} --force-reinstall --no-deps "{wheel}" && {pip} -c "{LOCK}" "{wheel}"', HOME)
    shutil.rmtree(COURSE, ignore_errors=True)
    (COURSE / "autograder/suites").mkdir(parents=True)
    for command, words in (("new", "Next:"), ("stencil", "Wrote"), ("verify", "as expected"), ("package", "release 1")):
        run(f"TA: {command}", f'"{STAFF}" {command} hw1', COURSE, words)


def install() -> None:
    shutil.rmtree(WORK / "checks", ignore_errors=True)
    with zipfile.ZipFile(COURSE / "dist/hw1-student.zip") as archive:
        archive.extractall(WORK.parent)
    run("install", rf'"{sys.executable}" checks\install.py', WORK, rf"Check your work with: {MLGRADE} check")
    run("the stencil", f"{MLGRADE} check", WORK, "not started", "Next TODO")


def mistakes() -> None:
    for title, body, below, *expected in (
        ("right", RIGHT, "", "done"),
        ("wrong axis", RIGHT.replace("mean(0)", "mean()"), "", "failing", "scaling.py, line 4"),
        ("an error, in Hangul", "    print('평균')\n    raise ValueError('틀림')\n", "", "평균", "틀림", "line 6"),
        ("a syntax error", "    return (test\n", "", "scaling.py, line 5"),
        ("an endless loop", "    while True:\n        pass\n", "", "too slow", "while True"),
        ("endless sleep", "    import time\n    time.sleep(1e6)\n", "", "too slow", "line 6"),
        ("too much memory", "    return [np.ones(10**7) for _ in range(400)]\n", "", "out of memory"),
        ("endless recursion", "    return standardise(train, test)\n", "", "RecursionError"),
        ("a crash", "    import os\n    os.abort()\n", "", "crashed"),
        ("input()", "    return input()\n", "", "input", "line 5"),
        ("a missing file at the top level", RIGHT, "open('C:/Users/me/data.csv')\n", "done", "line 6"),
        ("endless training at the top level", RIGHT, "while True:\n    pass\n", "done", "line 6"),
        (
            "a slow table that the answer needs",
            RIGHT.replace("(0)\n", "(0) * TABLE\n"),
            "import time\nTABLE = time.sleep(4) or 1\n",
            "done",
        ),
        (
            "a process pool",
            "    import multiprocessing\n    multiprocessing.Pool(2).map(abs, [1])\n" + RIGHT,
            "",
            "done",
        ),
    ):
        write_answer(body, below)
        run(title, f"{MLGRADE} check", WORK, *expected)
    write_answer("    # 평균\n" + RIGHT, encoding="utf-8-sig")
    run("saved by Notepad", f"{MLGRADE} check", WORK, "done")


def notebook() -> None:
    # nbformat needs rpds, whose newer builds call a Windows library (bcryptprimitives) that Wine 8 lacks.
    run("an older rpds", r".venv\Scripts\python -m pip install --no-deps rpds-py==0.18.0", WORK, "rpds")
    (WORK / "scaling.py").unlink()
    cells = [
        "!pip install numpy\n%matplotlib inline",
        "%%time\nimport numpy as np",
        f"def standardise(train, test):\n{RIGHT}",
    ]
    made = [{"cell_type": "code", "source": text, "metadata": {}} for text in cells]
    (WORK / "scaling.ipynb").write_text(json.dumps({"cells": made, "nbformat": 4, "nbformat_minor": 4}))
    run("a notebook with magics", f"{MLGRADE} check", WORK, "done")
    (WORK / "scaling.ipynb").unlink()
    write_answer(RIGHT)
    run("mlgrade.check()", r'.venv\Scripts\python -c "import mlgrade; mlgrade.check()"', WORK, "done")


def readme() -> None:
    write_answer(RIGHT)
    commands = re.findall(r"`(\.venv\\Scripts.*?)` \|$", (WORK / "README.md").read_text("utf-8"), re.MULTILINE)
    solution = COURSE / "solution/hw1/scaling.py"
    solution.write_text(solution.read_text("utf-8") + "\n\nFIXED = True\n", "utf-8")
    run("TA: a second release", f'"{STAFF}" verify hw1 solution && "{STAFF}" package hw1', COURSE, "This is release")
    shutil.copy(COURSE / "dist/hw1-student.zip", WORK.parent)
    expected = {"pytest": "passed", "submit": "Wrote", "update": "You now have release", "check": "done"}
    for command in (command for command in commands if "--watch" not in command):
        run(command, command, WORK, next(words for name, words in expected.items() if name in command))
    write_answer("    breakpoint()\n" + RIGHT)
    run("the debugger", f"{MLGRADE} check --debug", WORK, f"(Pdb) {6 * 7}", typed="p 6 * 7\n" + "c\n" * 20)
    run("TA: grade", f'"{STAFF}" grade hw1 "{WORK / "hand-in.zip"}" --trust', COURSE, "Score: 10/10")


if __name__ == "__main__":
    os.environ.pop("PYTHONUTF8", None)
    for step in (staff, install, mistakes, notebook, readme):
        if step.__name__ in (sys.argv[2:] or [step.__name__]):
            step()
    sys.exit(f"Failed: {', '.join(failures)}" if failures else 0)
