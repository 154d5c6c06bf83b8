import unittest

from headers import parse_headers


class PromisesTest(unittest.TestCase):
    def test_a_value_goes_on_in_the_next_line(self):
        self.assertEqual(parse_headers("A: x\r\n\t  y: z\r\nB: 2"), {"a": "x y: z", "b": "2"})

    def test_bare_line_feeds(self):
        self.assertEqual(parse_headers("A: 1\nB:\n\nC: 3"), {"a": "1", "b": ""})

    def test_what_is_no_header_is_refused(self):
        for text in ["no colon", " a: starts with a space"]:
            self.assertRaises(ValueError, parse_headers, text)
