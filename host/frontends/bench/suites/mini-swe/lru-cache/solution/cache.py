"""A cache of limited size whose entries expire."""

from collections import OrderedDict
from collections.abc import Callable


class Cache:
    """An entry is gone once `lifetime` seconds have passed since it was last put.

    When there is no room, expired entries go first, then the one that was read or put longest ago.
    """

    def __init__(self, capacity: int, lifetime: float, clock: Callable[[], float]) -> None:
        self._capacity = capacity
        self._lifetime = lifetime
        self._clock = clock
        self._entries: OrderedDict[str, tuple[object, float]] = OrderedDict()

    def __len__(self) -> int:
        """Counts the entries that have not expired."""
        self._expire()
        return len(self._entries)

    def get(self, key: str) -> object:
        """None if there is no such entry. Reading does not make it last longer."""
        self._expire()
        if key not in self._entries:
            return None
        self._entries.move_to_end(key)
        return self._entries[key][0]

    def put(self, key: str, value: object) -> None:
        self._expire()
        self._entries.pop(key, None)
        if len(self._entries) >= self._capacity:
            self._entries.popitem(last=False)
        self._entries[key] = (value, self._clock() + self._lifetime)

    def _expire(self) -> None:
        now = self._clock()
        for key in [key for key, (_, end) in self._entries.items() if end <= now]:
            del self._entries[key]
