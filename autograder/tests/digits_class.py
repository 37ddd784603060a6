"""A Canvas download of `digits` notebooks, with plots, written answers, PDFs and a few shared mistakes."""

import base64
import io
import json
import shutil
import tomllib

import numpy as np
import tomli_w
from conftest import ROOT, write_files
from matplotlib.figure import Figure
from sklearn.datasets import load_digits

from mlgrade.authoring.variants import build_variant, copy_solution, read_variant
from mlgrade.course.assignment import Assignment
from mlgrade.files import zip_bytes

TRAINING = {
    "train_net": "train_net",
    "weights": "weights",
    "MLP": "mlp",
    "CNN": "cnn",
    "MNIST_samples": "mnist_samples",
}
ANSWERS = [
    "Each image looks like a blurred digit. The score of class $c$ is $w_c^\\top x + b_c$, so it is highest when "
    "the image matches the **template** $w_c$.",
    "They look like the digits.",
    "Bright pixels vote for the class and dark ones against it, so each is the average digit less the others.",
]
MISTAKES = {3: "confusion_by_column", 4: "confusion_by_column", 5: "confusion_by_column", 6: "confusion_counts"}
BLANK, ACTIVE, RAR = 7, 8, 9
_RUNS = "document.title = 'ran'"


def course_without_training(folder):
    """Training the networks takes most of a grading, and shows nothing more of the page."""
    for part in ("autograder/suites/digits", "solution/digits"):
        shutil.copytree(ROOT / part, folder / part)
    write_files(folder, {"data/digits/dataset.py": (ROOT / "data/digits/dataset.py").read_bytes()})
    suite = folder / "autograder/suites/digits"
    for name in [*TRAINING.values(), "targets"]:
        for path in suite.glob(f"*/test_{name}.py"):
            path.unlink()
    config = tomllib.loads((suite / "assignment.toml").read_text())
    config["questions"] = [one for one in config["questions"] if one["name"] not in TRAINING]
    config["rules"] = [one for one in config["rules"] if not set(one["questions"]) & set(TRAINING)]
    (suite / "assignment.toml").write_text(tomli_w.dumps(config))
    return Assignment.find("digits", folder)


def plot(seed):
    digits, figure = load_digits(), Figure(figsize=(8, 3.4), layout="tight")
    for digit, axes in enumerate(figure.subplots(2, 5).flat):
        image = digits.images[digits.target == digit].mean(0) - digits.images.mean(0)
        axes.imshow(image + np.random.default_rng(seed).normal(size=(8, 8)), cmap="gray")
        axes.set(title=str(digit), xticks=[], yticks=[])
    figure.savefig(png := io.BytesIO(), format="png")
    return {
        "output_type": "display_data",
        "metadata": {},
        "data": {"image/png": base64.b64encode(png.getvalue()).decode()},
    }


def notebook_of(content, number, picture):
    notebook = json.loads(content)
    cells = {cell["id"]: cell for cell in notebook["cells"]}
    cells["title"]["source"] = f"# Digits, by Student{number}"
    cells["answer-linear-weights"]["outputs"] = [picture]
    for name in ("comment-pca", "comment-weights", "comment-mlp"):
        prompt = "".join(cells[name]["source"]).partition("<!-- BEGIN")[0]
        cells[name]["source"] = prompt + ("*TODO: write your comment here*" if number == BLANK else ANSWERS[number % 3])
    if number == ACTIVE:
        active = f'Mine.<script>{_RUNS}</script><img src=x onerror="{_RUNS}"><img src="/fetched.png">'
        svg = f'<svg xmlns="http://www.w3.org/2000/svg" onload="top.{_RUNS}"><script>top.{_RUNS}</script></svg>'
        cells["comment-weights"]["source"] += active
        cells["answer-linear-weights"]["outputs"] += [
            {"output_type": "display_data", "metadata": {}, "data": {kind: text}}
            for kind, text in [("text/html", active), ("image/svg+xml", svg), ("application/javascript", _RUNS)]
        ]
    return json.dumps(notebook).encode()


def write_download(assignment, folder, size):
    """Student N has the id 100 + N. Returns the download and the gradebook."""
    files, pdf = {}, (assignment.solution / "digits.pdf").read_bytes()
    rows = ["Student,ID,SIS User ID,SIS Login ID,Section,Digits (7)", "    Points Possible,,,,,100.00"]
    for number in range(size):
        work = folder / f"work{number}"
        if number in MISTAKES:
            build_variant(assignment, read_variant(assignment.suite / "wrong" / MISTAKES[number]), work)
        else:
            copy_solution(assignment, work)
        prefix, content = (
            f"student{number}_{100 + number}_",
            notebook_of((work / "digits.ipynb").read_bytes(), number, plot(number)),
        )
        upload = {"hw.rar": b"Rar!\x1a\x07\x01\0"} if number == RAR else {"digits.ipynb": content, "digits.pdf": pdf}
        files |= {
            f"{prefix}{9000 + 2 * number + index}_{name}": one for index, (name, one) in enumerate(upload.items())
        }
        rows.append(f'"Student {number}",{100 + number},s{number},s{number},A,')
    write_files(folder, {"submissions.zip": zip_bytes(files), "gradebook.csv": "\n".join(rows)})
    return folder / "submissions.zip", folder / "gradebook.csv"
