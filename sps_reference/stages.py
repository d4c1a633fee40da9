"""The numbered stages of an audit, as reported to a `progress` callback."""

from typing import Self


class Stage(str):
    """A progress message with a count. It is a string, so any callback can simply print it."""

    name: str
    number: int  # counted from 1
    total: int

    def __new__(cls, name: str, number: int, total: int) -> Self:
        stage = super().__new__(cls, f"{name} ({number}/{total})")
        stage.name, stage.number, stage.total = name, number, total
        return stage
