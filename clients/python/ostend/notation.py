"""Phones in the notations that other tools read."""
# ruff: noqa: RUF001

from collections.abc import Sequence

from ostend.results import Recognition

IPA = {
    "SIL": "SIL", "AA": "ɑ", "AE": "æ", "AH": "ʌ", "AO": "ɔ", "AW": "aʊ", "AY": "aɪ", "B": "b",
    "CH": "tʃ", "D": "d", "DH": "ð", "EH": "ɛ", "ER": "ɝ", "EY": "eɪ", "F": "f", "G": "ɡ",
    "HH": "h", "IH": "ɪ", "IY": "i", "JH": "dʒ", "K": "k", "L": "l", "M": "m", "N": "n", "NG": "ŋ",
    "OW": "oʊ", "OY": "ɔɪ", "P": "p", "R": "ɹ", "S": "s", "SH": "ʃ", "T": "t", "TH": "θ", "UH": "ʊ",
    "UW": "u", "V": "v", "W": "w", "Y": "j", "Z": "z", "ZH": "ʒ",
}  # fmt: skip
"""By ARPAbet symbol. Stress is not marked, so ʌ stands for ə too, and ɝ for ɚ."""

_Interval = tuple[float, float, str]


def textgrid(recognition: Recognition, ipa: bool = False) -> str:
    """A Praat TextGrid in the long text format, with a tier each for utterances and phones."""
    end = recognition.duration
    spoken = (p for p in recognition.phones if p.phone != "SIL")
    tiers = {
        "utterances": [(u.start, u.end or end, "speech") for u in recognition.utterances],
        "phones": [(p.start, p.end, IPA[p.phone] if ipa else p.phone) for p in spoken],
    }
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', ""]
    lines += ["xmin = 0", f"xmax = {end}", "tiers? <exists>", f"size = {len(tiers)}", "item []:"]
    for number, (name, marked) in enumerate(tiers.items(), 1):
        intervals = _filled(marked, end)
        lines.append(f"    item [{number}]:")
        heading = ['class = "IntervalTier"', f'name = "{name}"', "xmin = 0", f"xmax = {end}"]
        lines += [" " * 8 + line for line in (*heading, f"intervals: size = {len(intervals)}")]
        for index, (start, stop, text) in enumerate(intervals, 1):
            lines.append(f"        intervals [{index}]:")
            lines += [
                " " * 12 + line
                for line in (f"xmin = {start}", f"xmax = {stop}", f'text = "{text}"')
            ]
    return "\n".join(lines) + "\n"


def _filled(marked: Sequence[_Interval], end: float) -> list[_Interval]:
    """A tier has no gaps: Praat marks silence with an empty interval."""
    intervals, reached = [], 0.0
    for start, stop, text in [*marked, (end, end, "")]:
        intervals += [(reached, start, ""), (start, stop, text)]
        reached = stop
    return [interval for interval in intervals if interval[1] > interval[0]]
