"""A rate limiter."""

from collections.abc import Callable


class TokenBucket:
    """Starts full. Gains `rate` tokens a second, fractions too, and never holds over `capacity`."""

    def __init__(self, capacity: float, rate: float, clock: Callable[[], float]) -> None:
        self._capacity = capacity
        self._rate = rate
        self._clock = clock
        self._tokens = capacity
        self._refilled = clock()

    def take(self, count: float = 1) -> bool:
        """Takes all of them, or none."""
        self._refill()
        if self._tokens < count:
            return False
        self._tokens -= count
        return True

    def wait_time(self, count: float = 1) -> float:
        """The seconds until `take(count)` would succeed: 0 if it would now."""
        self._refill()
        return max(0, (count - self._tokens) // self._rate)

    def _refill(self) -> None:
        now = self._clock()
        gained = int((now - self._refilled) * self._rate)
        self._tokens = min(self._capacity, self._tokens + gained)
        self._refilled = now
