import unittest

from bucket import TokenBucket
from tests.test_bucket import Clock


class PromisesTest(unittest.TestCase):
    def test_a_pause_fills_it_only_to_its_capacity(self):
        clock = Clock()
        bucket = TokenBucket(2, 1, clock)
        clock.now += 1000
        self.assertEqual([bucket.take() for _ in range(3)], [True, True, False])

    def test_the_wait_has_its_fraction(self):
        clock = Clock()
        bucket = TokenBucket(1, 2, clock)
        self.assertEqual(bucket.wait_time(), 0)
        bucket.take()
        clock.now += 0.125
        self.assertEqual(bucket.wait_time(), 0.375)
