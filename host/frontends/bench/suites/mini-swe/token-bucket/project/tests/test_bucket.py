import unittest

from bucket import TokenBucket


class Clock:
    now = 100.0

    def __call__(self):
        return self.now


class BucketTest(unittest.TestCase):
    def test_it_starts_full(self):
        bucket = TokenBucket(2, 1, Clock())
        self.assertEqual([bucket.take() for _ in range(3)], [True, True, False])

    def test_asking_often_loses_nothing(self):
        clock = Clock()
        bucket = TokenBucket(1, 1, clock)
        bucket.take()
        answers = []
        for _ in range(4):
            clock.now += 0.25
            answers.append(bucket.take())
        self.assertEqual(answers, [False, False, False, True])
