import unittest

from headers import parse_headers


class HeadersTest(unittest.TestCase):
    def test_the_body_is_left_alone(self):
        self.assertEqual(parse_headers("a: 1\r\n\r\nb: 2"), {"a": "1"})

    def test_a_value_may_have_a_colon(self):
        self.assertEqual(parse_headers("Host: localhost:8080"), {"host": "localhost:8080"})

    def test_repeated_names_are_joined(self):
        self.assertEqual(parse_headers("Via: a\r\nVIA: b"), {"via": "a, b"})
