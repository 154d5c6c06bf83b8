"""Runs pip, and stops it if it starts to build a package.

pip's --only-binary does not cover a source archive that a wheel requires by its URL. A build runs
the package's code, always in another Python.
"""

import runpy
import sys


def refuse_builds(event: str, details: tuple[object, ...]) -> None:
    if event == "subprocess.Popen" and details[0] == sys.executable:
        sys.exit("A dependency would have to be built from source.")


sys.addaudithook(refuse_builds)
runpy.run_module("pip", run_name="__main__")
