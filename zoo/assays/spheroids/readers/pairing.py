"""Which files are inputs, and which fluorescence image goes with which picture."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from zoo.assays.spheroids.settings import SpheroidSettings
from zoo.errors import UserError
from zoo.io.files import InputFile
from zoo.io.images import is_image

BRIGHT_FIELD = {"bf", "brightfield", "bright", "field", "phase", "transmitted", "trans", "tl", "dic"}
# Of several, the first is the hypoxia dye.
FLUORESCENCE = (
    *("hypoxia", "red", "rfp", "orange"),
    *("fluorescence", "fluor", "fluo", "fl", "df"),
    *("green", "gfp", "nir"),
)


def gather_inputs(files: list[InputFile], settings: SpheroidSettings) -> list[InputFile]:
    """Images, or else tables. ``parts`` is a picture's fluorescence, or itself if it lacks its picture."""
    named = (settings.plate_map, settings.truth, settings.samples)
    others = {Path(name).expanduser().resolve() for name in named if name}
    if images := [file for file in files if is_image(file.path)]:
        pictures = [file for file in images if "masks" not in file.relative.parts[:-1]]
        return _pair_images(pictures or images, str(settings.fluorescence).lower())
    if tables := [file for file in files if file.path.resolve() not in others]:
        return tables
    raise UserError(f"{files[0].path} describes the inputs. Give the images or the table of sizes too.")


def _pair_images(images: list[InputFile], chosen: str) -> list[InputFile]:
    dyes = FLUORESCENCE if chosen in ("auto", "none") or chosen.isdigit() else (chosen, *FLUORESCENCE)
    words = {
        file: re.findall(r"[^\W_]+", file.path.absolute().with_suffix("").as_posix().lower())
        for file in images
    }
    scans = defaultdict(list)
    for file, own in words.items():
        scans[tuple(word for word in own if word not in dyes and word not in BRIGHT_FIELD)].append(file)

    def dye_words(file: InputFile) -> tuple[str, ...]:
        return tuple(sorted(word for word in words[file] if word in dyes))

    inputs: dict[InputFile, InputFile] = {}
    seen_paired = set()
    for files in scans.values():
        picture = min(files, key=lambda file: len(dye_words(file)))
        partners = [file for file in files if len(dye_words(file)) > len(dye_words(picture))]
        partners.sort(key=lambda file: sum(map(dyes.index, dye_words(file))))
        seen_paired |= set(map(dye_words, partners))
        inputs |= {file: file for file in files if file not in partners}
        inputs[picture] = replace(picture, parts=tuple(file.path for file in partners[:1]))
    return [
        replace(file, parts=(file.path,))
        if not file.parts and dye_words(file) in seen_paired
        else inputs[file]
        for file in images
        if file in inputs
    ]
