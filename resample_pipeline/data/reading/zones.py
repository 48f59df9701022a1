"""Time zones as text writes them after a time of day: Z, +01:00, GMT+1 or EST."""

import re

import numpy as np

from resample_pipeline.arrays import Array
from resample_pipeline.data.reading.words import Words, contains, only, replaced
from resample_pipeline.errors import ResampleError

# Hours ahead of universal time. No library has these: the zone database knows places, and not abbreviations.
# fmt: off
HOURS = {
    "": 0, "Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3,
    "MEZ": 1, "MESZ": 2,
    "NST": -3.5, "NDT": -2.5, "AST": -4, "ADT": -3, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6,
    "PST": -8, "PDT": -7, "AKST": -9, "AKDT": -8, "HST": -10,
    "AWST": 8, "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13,
}
# fmt: on
OFFSET = re.compile(r"(?:GMT|UTC)? ?([-+])(\d\d?):?(\d\d)?")
CLOCK = "(?:\\d:\\d\\d(?::\\d\\d(?:\\.\\d+)?)?(?:[ \xa0\u202f]*[AaPp]\\.? ?[Mm]\\.?)?|\\d [AaPp][Mm]|T\\d{4,6})"
ZONED = rf"^(.{{6,}}?{CLOCK}) *(Z|[A-Z]{{3,4}}|[ECMP]T|(?:GMT|UTC)? ?[-+]\d\d?:?(?:\d\d)?)(?: \(.*\))?$"


def zones_in(words: Words) -> Words:
    """Each word's zone, which is "" if it has none."""
    return replaced(only(words, contains(words, ZONED)), ZONED, r"\2").fill_null("")


def without_zones(words: Words) -> Words:
    return replaced(words, ZONED, r"\1")


def hours_ahead(zone: str) -> float | None:
    if not (found := OFFSET.fullmatch(zone)):
        return HOURS.get(zone)
    return (int(found[2]) + int(found[3] or 0) / 60) * (-1 if found[1] == "-" else 1)


def check_comparable(zones: set[str]) -> None:
    """A zone of unknown offset will do as long as every time is in it."""
    if len(zones) > 1 and (unknown := [zone for zone in zones if hours_ahead(zone) is None]):
        raise ResampleError(f'mixes the zone "{min(unknown)}" with others. Write it as an offset, such as +05:30.')


def offsets(words: Words) -> Array:
    """How far each word's time is ahead of universal time."""
    zones = zones_in(words).dictionary_encode()
    check_comparable(set(distinct := zones.dictionary.to_pylist()))
    seconds = np.array([round(3600 * (hours_ahead(zone) or 0)) for zone in distinct], "m8[s]")
    return np.asarray(seconds[np.asarray(zones.indices)])
