"""Find known secrets again, whole or in pieces, where no pattern would match them."""

from collections.abc import Iterable, Iterator

from trajectories.masking.values import SHORTEST, is_plain, looks_random

_MAX_PIECES = 500_000  # bounds the memory that a log full of keys can take
_LONGEST = 16_000


class KnownSecrets:
    """Indexes every 8-character piece of the secrets, so that a search takes no longer for more secrets."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._whole: dict[str, None] = {}
        self._owners: dict[str, str] = {}
        self._starts: set[str] = set()
        self._ends: set[str] = set()
        for secret in secrets:
            self.add(secret)

    def __len__(self) -> int:
        return len(self._whole)

    def __iter__(self) -> Iterator[str]:
        return iter(self._whole)

    def add(self, secret: str) -> None:
        fits = len(secret) <= _LONGEST and len(self._owners) < _MAX_PIECES
        if secret in self._whole or not fits or is_plain(secret):
            return
        self._whole[secret] = None
        self._starts.add(secret[:SHORTEST])
        self._ends.add(secret[-SHORTEST:])
        for start in range(len(secret) - SHORTEST + 1):
            self._owners.setdefault(secret[start : start + SHORTEST], secret)

    def whole_of(self, found: str) -> str:
        """Return the known secret that `found` is a piece of, or else `found` itself."""
        if found in self._whole:
            return found
        for piece in (found[-SHORTEST:], found[:SHORTEST]):
            if found in (owner := self._owners.get(piece, "")):
                return owner
        return found

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        """Yield the spans of known secrets.

        A mere piece counts only if it looks random or was cut short, since a secret may hold an ordinary
        word.
        """
        for start, stop in self._matching_spans(text):
            pieces = {text[at : at + SHORTEST] for at in range(start, stop - SHORTEST + 1)}
            begins = not pieces.isdisjoint(self._starts)
            cut = text.startswith("…", stop) and text[stop - 1] not in "-_"  # not a bare prefix
            if (begins and (cut or not pieces.isdisjoint(self._ends))) or looks_random(text[start:stop]):
                yield start, stop

    def _matching_spans(self, text: str) -> Iterator[tuple[int, int]]:
        owners, start, stop = self._owners, 0, 0
        places = range(len(text) - SHORTEST + 1 if owners else 0)
        for at in (at for at in places if text[at : at + SHORTEST] in owners):
            if at >= stop:
                if stop:
                    yield start, stop
                start = at
            stop = at + SHORTEST
        if stop:
            yield start, stop
