"""Reading the text format's tables."""

import re
from typing import NamedTuple


class Row(NamedTuple):
    own: float  # self, as a share from 0 to 1
    total: float


def parse_table(text):
    """The rows of a text output or a summary, in order, by what follows their numbers."""
    row = r"^ *([\d.]+)% +(?:[\d.]+(?: \w+)? +)?([\d.]+)%(?: +[\d.]+(?: \w+)?)?  (\S.*)$"
    rows = re.findall(row, text, re.M)
    return {name: Row(float(own) / 100, float(total) / 100) for own, total, name in rows}


def parse_changes(text):
    """A diff's rows, in order: the percentage of each one's self change, or "~" or "new"."""
    rows = re.findall(r"^ *[-+\d.]+(?: \w+)? +(~|new|\S+%) .*?\S  ([^\s\d~+-].*)$", text, re.M)
    return {name: percent for percent, name in rows}
