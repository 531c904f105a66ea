# SPDX-License-Identifier: MIT
"""Scenarios whose calls are known. The argument names one."""
import sys


def leaf():
    pass


def branch():
    leaf()
    leaf()


def thrower():
    raise KeyError


def middle():
    thrower()


def numbers():
    yield 1
    leaf()
    yield 2


class Table:
    def __getitem__(self, key):
        return key


class Pause:
    def __await__(self):
        yield


async def inner():
    await Pause()
    leaf()


async def outer():
    await inner()


def shapes():
    branch()
    try:
        middle()
    except KeyError:
        leaf()
    for _ in numbers():
        pass
    task = outer()
    task.send(None)
    next(iter(lambda: task.send(None), None), None)


def work(count):
    for _ in range(count):
        leaf()


def subscripts():
    table = Table()
    for i in range(1000):
        table[i]


def threads():
    import _thread
    import ctypes
    import threading

    thread = threading.Thread(target=work, args=(10,))
    thread.start()
    thread.join()

    done = _thread.allocate_lock()
    done.acquire()
    _thread.start_new_thread(lambda: (work(20), done.release()), ())
    done.acquire()

    libc, handle = ctypes.CDLL(None), ctypes.c_ulong()
    routine = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(work)
    libc.pthread_create(ctypes.byref(handle), None, routine, ctypes.c_void_p(30))
    libc.pthread_join(handle, None)


def children():
    import multiprocessing
    import os
    import subprocess

    work(1)
    if not os.fork():
        work(2)
        os._exit(0)
    os.wait()
    for method, count in ("fork", 4), ("spawn", 8):
        child = multiprocessing.get_context(method).Process(target=work, args=(count,))
        child.start()
        child.join()
    subprocess.run([sys.executable, __file__, "work", "16"], check=True)
    os.execv(sys.executable, [sys.executable, __file__, "work", "32"])


def terminated(busy):
    import os
    import signal
    import time

    ready, tell = os.pipe()
    child = os.fork()
    if not child:
        work(5)
        os.write(tell, b".")
        while busy:
            bytearray(4096)
        time.sleep(100)
    os.read(ready, 1)
    os.kill(child, signal.SIGTERM)
    print(os.waitstatus_to_exitcode(os.wait()[1]), signal.getsignal(signal.SIGTERM).name)


def descend(depth):
    return descend(depth - 1) + 1 if depth else 0


def deep():
    import threading

    sys.setrecursionlimit(10**6)
    print(descend(60000), descend(60000))
    threading.stack_size(128 << 10)
    threading.Thread(target=lambda: print(descend(60000))).start()


def many():
    for i in range(6000):
        exec(f"def f{i}(): pass\nf{i}()", {})


def handle(seconds):
    import time

    time.sleep(seconds)


def requests():
    for seconds in 0, 0.2, 0:
        handle(seconds)


def library():
    import ast
    import difflib

    text = open(difflib.__file__).read()[:15000].rpartition("\n    def ")[0]
    lines = ast.unparse(ast.parse(text)).splitlines()
    list(difflib.unified_diff(text.splitlines(), lines))


def profiled():
    """Prints cProfile's count of each function of the library's."""
    import ast, cProfile, collections, difflib

    profile, counts = cProfile.Profile(), collections.Counter()
    profile.runcall(library)
    for entry in profile.getstats():
        for module in ast, difflib:
            if getattr(entry.code, "co_filename", "") == module.__file__:
                counts[f"{module.__name__}.{entry.code.co_qualname}"] += entry.callcount
    for name, count in counts.items():
        print(name, count)


if __name__ == "__main__":
    globals()[sys.argv[1]](*map(int, sys.argv[2:]))
