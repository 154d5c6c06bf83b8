import sqlite3
import unittest
from contextlib import closing

from query import equals, select

PEOPLE = [(1, "Ada", "red", 1), (2, "O'Brien", "blue", 0), (3, "Cy", "red", 0), (4, None, "", 1)]


def ids(where):
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute('CREATE TABLE people (id, name, team, "is ""in"" group")')
        database.executemany("INSERT INTO people VALUES (?, ?, ?, ?)", PEOPLE)
        return sorted(row[0] for row in database.execute(select("people", "id", where)))


class QueryTest(unittest.TestCase):
    def test_one_condition(self):
        self.assertEqual(ids(equals("team", "red")), [1, 3])

    def test_or_inside_and(self):
        self.assertEqual(ids((equals("id", 2) | equals("id", 3)) & equals("team", "red")), [3])

    def test_a_quote_in_a_value(self):
        self.assertEqual(ids(equals("name", "O'Brien")), [2])
