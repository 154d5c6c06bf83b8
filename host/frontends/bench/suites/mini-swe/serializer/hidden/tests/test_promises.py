import unittest
from datetime import date, datetime, time

from serializer import to_plain


class PromisesTest(unittest.TestCase):
    def test_what_occurs_twice_is_no_cycle(self):
        shared = [1]
        self.assertEqual(to_plain({"a": shared, "b": [shared]}), {"a": [1], "b": [[1]]})

    def test_times_and_keys(self):
        data = {date(2024, 1, 2): [datetime(2024, 1, 2, 3, 4), time(5, 6)]}
        self.assertEqual(to_plain(data), {"2024-01-02": ["2024-01-02T03:04:00", "05:06:00"]})

    def test_another_type_is_refused(self):
        self.assertRaises(TypeError, to_plain, [object()])
