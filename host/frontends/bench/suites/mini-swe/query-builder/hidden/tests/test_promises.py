import unittest

from query import equals
from tests.test_query import ids


class PromisesTest(unittest.TestCase):
    def test_not_covers_all_of_its_condition(self):
        self.assertEqual(ids(~(equals("team", "red") & equals("id", 1))), [2, 3, 4])

    def test_a_value_stays_a_value(self):
        self.assertEqual(ids(equals("name", "' OR ''='")), [])

    def test_a_name_may_have_any_character(self):
        self.assertEqual(ids(equals('is "in" group', 1)), [1, 4])

    def test_none_matches_null(self):
        self.assertEqual(ids(equals("name", None)), [4])
