"""The document on disk, which is saved at every change, and the way back through those changes."""

import threading
import time
from collections import deque
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from zoo.app.document import Document
from zoo.app.saving import DOCUMENT, encode_document
from zoo.errors import UserError
from zoo.io.files import atomic_write

MOST_STEPS = 500
TYPING_SECONDS = 3


class Step(NamedTuple):
    name: str
    document: Document
    """What undoing, or redoing, leads to."""


class History:
    def __init__(self, folder: Path, document: Document) -> None:
        self.folder, self.document = folder, document
        self.past: deque[Step] = deque(maxlen=MOST_STEPS)
        self.future: deque[Step] = deque()
        self.rewinds = 0
        """Counts undo and redo, which change the document behind a screen's back."""
        self._lock, self._typed_at = threading.RLock(), 0.0
        self._on_disk = self._look_at_disk()

    @property
    def is_changed_elsewhere(self) -> bool:
        """Another app has saved it, or the folder has moved."""
        with self._lock:
            return self._look_at_disk() != self._on_disk

    def check_folder(self) -> None:
        if self.is_changed_elsewhere:
            raise UserError(
                f"{self.folder} was moved, or changed in another app.",
                remedy="Open the experiment again.",
            )

    def edit(self, name: str, /, **fields: Any) -> None:
        """Give some of the document's fields new values, as one step that can be undone."""
        with self._lock:
            if (document := replace(before := self.document, **fields)) != before:
                self._save(document)
                self.past.append(Step(name, before))
                self.future.clear()
                self._typed_at = 0

    def type_in(self, name: str, /, **fields: Any) -> None:
        """As ``edit``, but the keystrokes of one entry make one step."""
        with self._lock:
            goes_on = time.monotonic() - self._typed_at < TYPING_SECONDS and self.past[-1].name == name
            before = self.document
            self.edit(name, **fields)
            if self.document is not before:
                self._typed_at = time.monotonic()
                if goes_on:
                    self.past.pop()

    def fill_in(self, **fields: Any) -> None:
        """As ``edit``, for defaults that the app chose, which are no step of the user's."""
        with self._lock:
            self._save(replace(self.document, **fields))

    def set(self, key: str, text: str | None, name: str = "Change a setting") -> None:
        """One of the settings. None removes it."""
        with self._lock:
            settings = self.document.settings | {key: text or ""}
            self.edit(name, settings={key: text for key, text in settings.items() if text})

    def undo(self) -> None:
        self._rewind(self.past, self.future)

    def redo(self) -> None:
        self._rewind(self.future, self.past)

    def _rewind(self, source: deque[Step], target: deque[Step]) -> None:
        with self._lock:
            if source:
                now = self.document
                self._save(source[-1].document)
                target.append(Step(source.pop().name, now))
                self.rewinds, self._typed_at = self.rewinds + 1, 0

    def _save(self, document: Document) -> None:
        """A change that cannot be saved is not made."""
        self.check_folder()
        try:
            with atomic_write(self.folder / DOCUMENT) as temporary:
                temporary.write_bytes(encode_document(document, self.folder))
        except OSError as error:
            raise UserError(f"Nothing can be saved in {self.folder}: {error.strerror}.") from None
        self.document, self._on_disk = document, self._look_at_disk()

    def _look_at_disk(self) -> tuple[int, ...] | None:
        if not (path := self.folder / DOCUMENT).is_file():
            return None
        status = path.stat()
        return status.st_mtime_ns, status.st_size
