"""File chores that several layers share."""

import hashlib
import json
import os
import tempfile
import unicodedata
import zipfile
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import TypeVar

import msgspec

Value = TypeVar("Value")


def list_tree(folder: Path) -> dict[str, Path]:
    """The files under a folder by relative path, without caches and dot files."""
    found = {}
    for path in sorted(folder.rglob("*")):
        relative = path.relative_to(folder)
        if path.is_file() and not any(part.startswith((".", "__pycache__")) for part in relative.parts):
            found[unicodedata.normalize("NFC", relative.as_posix())] = path
    return found


def read_tree(folder: Path) -> dict[str, bytes]:
    return {name: path.read_bytes() for name, path in list_tree(folder).items()}


def contents_of(files: Mapping[str, bytes | str | Path]) -> dict[str, bytes]:
    return {
        name: file.read_bytes() if isinstance(file, Path) else file.encode() if isinstance(file, str) else file
        for name, file in files.items()
    }


def write_tree(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def write_atomically(path: Path, content: bytes) -> None:
    """Leave either the old file or the whole new one, whenever the process or the disk gives out."""
    if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be replaced
        path.write_bytes(content)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as folder:
        with open(Path(folder, "file"), "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(file.name, path)


def save_json(path: Path, value: object) -> None:
    """By the standard library, because a result may hold NaN and half a surrogate pair."""
    write_atomically(path, json.dumps(msgspec.to_builtins(value)).encode())


def load_json(path: Path, kind: type[Value]) -> Value | None:
    """For what can be made again: None if it is missing or damaged."""
    try:
        return msgspec.convert(json.loads(path.read_bytes()), kind)
    except (FileNotFoundError, ValueError):
        return None


def checksum(files: Mapping[str, bytes | Path]) -> str:
    digest = hashlib.sha256()
    for name, file in sorted(files.items()):
        content = file if isinstance(file, bytes) else file.read_bytes()
        digest.update(f"{name}\0{len(content)}\0".encode(errors="replace"))
        digest.update(content)
    return digest.hexdigest()


def zip_bytes(files: Mapping[str, bytes]) -> bytes:
    """A zip that depends on nothing but the names and contents. Scripts are marked executable."""
    buffer = BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in sorted(files.items()):
            entry = zipfile.ZipInfo(name, date_time=(2020, 1, 1, 0, 0, 0))
            entry.create_system = 3  # Unix, so that the mode is honoured
            entry.external_attr = (0o100755 if content.startswith(b"#!") else 0o100644) << 16
            packed = name.endswith((".jpg", ".png", ".gz", ".whl"))
            archive.writestr(entry, content, zipfile.ZIP_STORED if packed else zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
