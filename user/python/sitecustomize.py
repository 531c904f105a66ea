# SPDX-License-Identifier: MIT
"""Starts tracecore in a Python that tracectl runs, then gets out of the way.

Every Python on the machine may import this, 2.7 too, so its types are in comments.
"""
import os
import sys


def is_supported():
    # type: () -> bool
    return (
        sys.version_info[:2] == (3, 11)
        and sys.implementation.cache_tag == "cpython-311"
        and not sys.abiflags
    )


def complain(reason):
    # type: (str) -> None
    try:
        sys.stderr.write("tracecore: %s runs unrecorded: %s\n" % (sys.executable, reason))
        sys.stderr.flush()
    except (AttributeError, EnvironmentError):
        pass  # it is closed


def start(directory, wanted):
    # type: (str, list[str]) -> None
    if not is_supported():
        version = sys.version.split()[0] + getattr(sys, "abiflags", "")
        complain("it is Python %s, and only a release build of CPython 3.11 is supported" % version)
        return
    sys.path.insert(0, directory)
    try:
        __import__("_tracecore").start("calls" in wanted, "feedback" in wanted)
    except Exception as error:
        complain(str(error))
    finally:
        sys.path.remove(directory)
        sys.path_importer_cache.pop(directory, None)


def main():
    # type: () -> None
    directory = os.path.dirname(os.path.abspath(__file__))
    wanted = os.environ.get("TRACECORE_PYTHON")

    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != directory]
    sys.path_importer_cache.pop(directory, None)
    try:
        # The one that this file hides. If there is none, site expects the ImportError.
        __import__("sitecustomize")
    finally:
        if wanted:
            start(directory, wanted.split(","))


# Python 2 empties a module that nothing refers to.
this_module = sys.modules.pop("sitecustomize")
main()
