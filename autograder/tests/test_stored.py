"""Files in format 1, spelt out, so that no later release can stop reading them unnoticed."""

import struct

import numpy as np
from conftest import write_files

from mlgrade.batch.store import Store
from mlgrade.course.suite import Recording
from mlgrade.judge.reference import replaying

RESULT = """{"format": 1, "assignment": "Toy", "parts": [{"name": "mean", "points": 4}],
"checks": [{"name": "public/test_mean.py::test_mean", "title": "mean averages", "question": "mean", "public": true,
            "visibility": "visible", "max_score": 4, "score": 4, "outcome": "passed"}],
"deductions": [{"rule": "format", "reason": "Misnamed.", "points": 1}]}"""


def message(header, *buffers):
    return struct.pack("<Q", len(header)) + header.encode() + b"".join(buffers)


def test_result(tmp_path):
    result = Store(write_files(tmp_path, {"key.json": RESULT})).load("key")
    assert (result.score, result.max_score, result.status) == (3, 4, "graded")


def test_recording(tmp_path):
    output = message('["array","<f8",2]', struct.pack("<2d", 1.5, 2.5))
    header = f"""["dict", "format", 1, "fingerprint", "f", "data_checksum", "d", "data_label", "none",
        "handout_thresholds", false, "stencil", ["dict", "stats.py", ["bytes", 4]],
        "outputs", ["dict", "t", ["list", ["list", ["list", "stats.mean", "stats", "mean"], ["bytes", {len(output)}]]]],
        "baselines", ["dict", "t", ["dict", "accuracy", 0.9]]]"""
    write_files(tmp_path, {"recorded.bin": message(header, b"pass", output)})
    recording = Recording.read(tmp_path / "recorded.bin")
    assert (recording.stencil, recording.baselines) == ({"stats.py": b"pass"}, {"t": {"accuracy": 0.9}})
    np.testing.assert_array_equal(replaying(recording.outputs["t"]).stats.mean(), [1.5, 2.5])
