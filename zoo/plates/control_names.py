"""A well's role from its treatment's name: negative (vehicle) control, positive control or blank."""

import re
import unicodedata

MOST_SOLVENT_PERCENT = 1.0  # more than this is toxic, and serves as a positive control

_CONTROL = (
    r"control(?:s|e|lo)?|c(?:n?trl?|tl)s?|kontroll(?:en?)?|temoins?|контроль|对照组?|対照群?|대조군"
    r"|(?:un|non|not)[ _-]?treated|unbehandelt|non[ _-]?tra(?:ite|ttato)|sin[ _]tratar|no[ _]tratado"
    r"|(?:no|without|w/o)[ _-]?(?:drug|treatment|compound|inhibitor)|drug[ _-]?free"
    r"|cells?[ _-]?(?:only|alone)|vehic[ou]?le|vehiculo|vehikel|veh|solvent|mock|dmso|d?pbs|saline"
)
_NOTHING_ADDED = r"none|medi(?:a|um)"
# These may be the substance under test, so only another word makes them a control.
_SOLVENT = r"water|d{0,2}h2o|etoh|ethanol|meoh|methanol|dmf"
# Labs use these for their controls, but also for other things.
_AMBIGUOUS = (
    r"n[tc]c?|utc?|untr?|vc|cont?|neg(?:ative)?|sham|placebo|naive|baseline|carrier|diluent|buffer"
    r"|nacl|dmem|rpmi|scr(?:ambled?)?|igg|isotype|empty|un(?:stimulated|irradiated)"
)
_FILLER = (
    r"only|alone|neg(?:ati(?:ve?|vo|f))?|-ve|cells?|wells?|group|treated|in|with|culture|complete|growth|rep(?:licate)?"
    r"|v/v|(?<=\w) ?\+ ?(?=\w)|[\s_()\[\],#/-]|\.(?!\d)"
)
_PERCENT = r"(\d+(?:[.,]\d+)?|\.\d+) ?(?:%|pct|percent)"
_HIGH_DILUTION = r"1 ?[:/] ?[1-9]\d{2,}"  # 1:100 is 1%
_WHOLE_NAME = re.compile(
    rf"(?:{_CONTROL}|{_NOTHING_ADDED}|{_SOLVENT}|{_HIGH_DILUTION}|{_PERCENT}|{_FILLER})++(?:0[.,]\d+|\d\d?[)\]]?)?"
)
_SAYS_UNTREATED = re.compile(f"{_CONTROL}|{_NOTHING_ADDED}")
_HINTS_UNTREATED = re.compile(rf"(?<![a-z])(?:si|sh|sg)?(?:{_CONTROL}|{_SOLVENT})(?![a-z])")
_MAY_BE_UNTREATED = re.compile(rf"(?<![a-z])(?:si|sh|sg)?(?:{_AMBIGUOUS})(?![a-z])|[a-z][ _]0$")
_POSITIVE = re.compile(
    r"(?<![a-z])(?:(?:pos|max)(?![a-bd-hj-z])|kill|dead|death|lysis|lysed)"
    rf"|(?:{_CONTROL})[\s_(]*\+\)?$|^\(?\+(?!\)?-)"
)
_NO_CELLS = re.compile(r"(?<![a-z])(?:(?:no|without|w/o)[ _-]?cells?|cell[ _-]?free)(?![a-z])")
_BLANK = re.compile(r"(?<![a-z])(?:blanks?|empty|background|leer(?:wert)?)(?![a-z])")
_LIQUID = re.compile(r"medi(?:a|um)|pbs|saline")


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


def may_be_control(name: str | None) -> bool:
    """Whether ``name`` mentions a control, or could stand for one, as "NT", "DMEM" and "Taxol 0" could."""
    return mentions_control(name) or bool(_MAY_BE_UNTREATED.search(_fold_spelling(name)))


def is_positive_control(name: str | None) -> bool:
    """Whether ``name`` is that of wells meant to show the greatest effect, such as "Kill control"."""
    return bool(_POSITIVE.search(_fold_spelling(name)))


def is_negative_role(role: str | None) -> bool:
    """Whether a well's role, as opposed to its treatment, says negative control: "neg", "negcon"."""
    return is_control(role) or bool(re.fullmatch(r"neg(?:ati(?:ve?|vo|f)|con)?|-ve|nc", _fold_spelling(role)))


def is_blank(name: str | None) -> bool:
    """Whether ``name`` is that of wells without cells: "medium blank", but not "empty vector"."""
    text = _fold_spelling(name)
    rest, count = _BLANK.subn(" ", text)
    return bool(_NO_CELLS.search(text) or (count and _WHOLE_NAME.fullmatch(rest)))


def may_be_blank(name: str | None) -> bool:
    """Whether ``name`` is a control's that labs also give to wells without cells, as "medium only" is."""
    return is_control(name) and bool(_LIQUID.search(_fold_spelling(name)))


def _fold_spelling(name: str | None) -> str:
    """Lower case, without accents."""
    letters = unicodedata.normalize("NFKD", name or "").casefold()
    return unicodedata.normalize("NFC", "".join(c for c in letters if not unicodedata.combining(c))).strip()
