import unittest
from datetime import date

from serializer import CycleError, to_plain


class SerializerTest(unittest.TestCase):
    def test_tuples_become_lists(self):
        self.assertEqual(to_plain({"a": (1, None)}), {"a": [1, None]})

    def test_a_date_becomes_text(self):
        self.assertEqual(to_plain([date(2024, 2, 29)]), ["2024-02-29"])

    def test_a_cycle_is_refused(self):
        ring = []
        ring.append({"next": ring})
        self.assertRaises(CycleError, to_plain, ring)
