"""What a treatment's name says of its role: untreated, perhaps untreated, a positive control or a blank."""

import re
import unicodedata

MOST_SOLVENT_PERCENT = 1.0  # more than this is toxic, and serves as a positive control

_CONTROL = (
    r"control(?:s|e|lo)?|c(?:n?trl?|tl)s?|kontroll(?:en?)?|temoins?|контроль|对照组?|対照群?|대조군"
    r"|(?:un|non|not)[ _-]?treated|unbehandelt|non[ _-]?tra(?:ite|ttato)|sin[ _]tratar|no[ _]tratado"
    r"|(?:no|without)[ _-]?(?:drug|treatment|compound)|vehic[ou]?le|vehiculo|vehikel|veh|solvent|mock"
    r"|dmso|d?pbs|saline"
)
_NOTHING_ADDED = r"none|medi(?:a|um)"
# These may be the substance under test, so only another word makes them a control.
_SOLVENT = r"water|d{0,2}h2o|etoh|ethanol|meoh|methanol|dmf"
_FILLER = (
    r"only|alone|neg(?:ative?)?|cells?|wells?|group|treated|in|with|culture|complete|growth|rep(?:licate)?"
    r"|v/v|(?<=\w) ?\+ ?(?=\w)|[\s_()\[\],#/-]|\.(?!\d)"
)
_PERCENT = r"(\d+(?:[.,]\d+)?) ?%"
_WHOLE_NAME = re.compile(
    rf"(?:{_CONTROL}|{_NOTHING_ADDED}|{_SOLVENT}|{_PERCENT}|{_FILLER})++(?:0[.,]\d+|\d\d?[)\]]?)?"
)
_SAYS_UNTREATED = re.compile(f"{_CONTROL}|{_NOTHING_ADDED}")
_HINTS_UNTREATED = re.compile(rf"(?<![a-z])(?:si|sh|sg)?(?:{_CONTROL}|{_SOLVENT})(?![a-z])")
_POSITIVE = re.compile(r"(?<![a-z])(?:pos(?![a-bd-hj-z])|kill|dead|death|lysis|lysed|max)|\+\)?$|^\(?\+")
_BLANK = re.compile(
    r"(?<![a-z])(?:blanks?|empty|background|leer(?:wert)?|(?:no|without)[ _-]?cells?|cell[ _-]?free)(?![a-z])"
)


def is_control(name: str | None) -> bool:
    """Whether the whole of ``name`` says untreated: "Vehicle (0.1% DMSO)", but not "Taxol in DMSO"."""
    text = _fold_spelling(name)
    if not (_WHOLE_NAME.fullmatch(text) and _SAYS_UNTREATED.search(text)):
        return False
    percents = [float(number.replace(",", ".")) for number in re.findall(_PERCENT, text)]
    is_aqueous = bool(re.search("pbs|saline|water|h2o", text))
    return is_aqueous or max(percents, default=0) <= MOST_SOLVENT_PERCENT


def mentions_control(name: str | None) -> bool:
    """Whether ``name`` could be a control's, as "Control siRNA" and "Ethanol" could."""
    return is_control(name) or bool(_HINTS_UNTREATED.search(_fold_spelling(name)))


def is_positive_control(name: str | None) -> bool:
    """Whether ``name`` is that of wells meant to show the greatest effect, such as "Kill control"."""
    return bool(_POSITIVE.search(_fold_spelling(name)))


def is_blank(name: str | None) -> bool:
    """Whether ``name`` is that of wells without cells."""
    return bool(_BLANK.search(_fold_spelling(name)))


def _fold_spelling(name: str | None) -> str:
    """Lower case, without accents."""
    letters = unicodedata.normalize("NFKD", name or "").casefold()
    return unicodedata.normalize("NFC", "".join(c for c in letters if not unicodedata.combining(c))).strip()
