"""Reads back what W&B's client wrote in offline mode."""

from dataclasses import dataclass, field
from pathlib import Path

from wandb.proto.wandb_internal_pb2 import Record

BLOCK_BYTES, HEADER_BYTES = 32768, 7
ENDS_A_RECORD = (1, 4)


@dataclass
class Records:
    run: object = None
    config: dict = field(default_factory=dict)
    history: list = field(default_factory=list)
    model_files: dict = field(default_factory=dict)


def offline_records(folder):
    (path,) = Path(folder).glob("wandb/offline-run-*/*.wandb")
    found = Records()
    for record in map(Record.FromString, _payloads(path.read_bytes())):
        found.config |= _items(record.config.update)
        if record.HasField("run"):
            found.run = record.run
            found.config |= _items(record.run.config.update)
        if record.HasField("history"):
            found.history.append(_items(record.history.item))
        if record.artifact.type == "model":
            found.model_files = {
                file.path: Path(file.local_path).read_bytes() for file in record.artifact.manifest.contents
            }
    return found


def _items(items):
    return {item.key or ".".join(item.nested_key): item.value_json for item in items}


def _payloads(log):
    """The file is a LevelDB log: records cut into pieces that never cross a block."""
    at, pieces = HEADER_BYTES, b""
    while at + HEADER_BYTES <= len(log):
        size, kind = int.from_bytes(log[at + 4 : at + 6], "little"), log[at + 6]
        pieces += log[at + HEADER_BYTES : at + HEADER_BYTES + size]
        at += HEADER_BYTES + size
        if -at % BLOCK_BYTES < HEADER_BYTES:
            at += -at % BLOCK_BYTES
        if kind in ENDS_A_RECORD:
            yield pieces
            pieces = b""
