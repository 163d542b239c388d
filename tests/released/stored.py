"""What cytozoo 0.1.0 wrote, as store.py stored it. It never changes."""

import json
import shutil
from pathlib import Path

V1 = Path(__file__).with_name("v1")


def restore(folder):
    """Copy it to ``folder``, as if the commands had run there."""
    shutil.copytree(V1, folder, dirs_exist_ok=True)
    for path in Path(folder, "analyses").rglob("*.json"):
        if b"{lab}" in (text := path.read_bytes()):
            path.write_bytes(text.replace(b"{lab}", json.dumps(folder.as_posix())[1:-1].encode()))
    return folder
