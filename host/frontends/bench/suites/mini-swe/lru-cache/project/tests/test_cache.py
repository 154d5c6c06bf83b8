import unittest

from cache import Cache


class Clock:
    now = 100.0

    def __call__(self):
        return self.now


class CacheTest(unittest.TestCase):
    def setUp(self):
        self.clock = Clock()
        self.cache = Cache(2, 10, self.clock)
        self.cache.put("a", 1)
        self.cache.put("b", 2)

    def test_what_was_read_stays(self):
        self.cache.get("a")
        self.cache.put("c", 3)
        self.assertEqual([self.cache.get(key) for key in "abc"], [1, None, 3])

    def test_an_entry_expires(self):
        self.clock.now += 10
        self.assertIsNone(self.cache.get("a"))
