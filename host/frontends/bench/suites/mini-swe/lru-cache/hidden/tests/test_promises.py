import unittest

from cache import Cache
from tests.test_cache import Clock


class PromisesTest(unittest.TestCase):
    def test_the_expired_go_before_the_least_used(self):
        clock = Clock()
        cache = Cache(2, 10, clock)
        cache.put("old", 1)
        clock.now += 6
        cache.put("young", 2)
        cache.get("old")
        clock.now += 6
        cache.put("new", 3)
        self.assertEqual([cache.get(key) for key in ["old", "young", "new"]], [None, 2, 3])
        clock.now += 6
        self.assertEqual(len(cache), 1)

    def test_putting_a_key_again_needs_no_room(self):
        cache = Cache(2, 10, Clock())
        for key, value in [("a", 1), ("b", 2), ("b", 3)]:
            cache.put(key, value)
        self.assertEqual([cache.get("a"), cache.get("b")], [1, 3])
