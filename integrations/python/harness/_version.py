"""The version of this library, which is that of the program that it comes with."""

__version__ = "0.2.0"
