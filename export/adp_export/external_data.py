"""Reads the weights that an exporter has put in a second file beside an ONNX file."""

from pathlib import Path

import onnx

from adp_core import policy_format
from adp_core.errors import AdpError


def inline_weights(network: onnx.ModelProto, source: Path) -> set[Path]:
    """Copy them into `network`, which was read from `source`. Returns the files that held them.

    The names come from a stranger's file, so none may lead out of its folder.
    """
    contents: dict[Path, bytes] = {}
    room = policy_format.MAX_FILE_BYTES
    for tensor in list(policy_format.walk(network)):
        if not (isinstance(tensor, onnx.TensorProto) and tensor.external_data):
            continue
        place = {entry.key: str(entry.value) for entry in tensor.external_data}
        path = _beside(source, place.get("location", ""))
        if path not in contents:
            contents[path] = policy_format.read_bytes(path)
        try:
            start = int(place.get("offset", 0))
            length = int(place.get("length", len(contents[path]) - start))
        except ValueError:
            raise AdpError(f"tensor '{tensor.name}' has no valid place in {path}") from None
        if max(start + length, len(contents[path])) > policy_format.MAX_FILE_BYTES or length > room:
            raise AdpError(f"its weights are over {policy_format.MAX_FILE_BYTES >> 20} MiB")
        if not 0 <= start <= start + length <= len(contents[path]):
            raise AdpError(f"{path} is too short for its weights. Is it a Git LFS pointer?")
        room -= length
        tensor.raw_data = contents[path][start : start + length]
        tensor.ClearField("external_data")
        tensor.ClearField("data_location")
    return set(contents)


def _beside(source: Path, name: str) -> Path:
    path, folders = source.parent / name, (source.parent.resolve(), source.resolve().parent)
    if "\0" in name or path.parent != source.parent or path.resolve().parent not in folders:
        raise AdpError(f"its weights are in '{name}', which is not a file of the same folder")
    if not path.is_file():
        raise AdpError(f"its weights are in a second file, {path}, which is missing")
    return path
