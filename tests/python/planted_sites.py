# SPDX-License-Identifier: MIT
"""Sites whose feedback is known: planted_sites.py SCENARIO prints what its profile must hold.

Each line is the JSON of [function, kind, label, {fact: count}].
"""
import _thread
import asyncio
import collections
import doctest
import functools
import gc
import json
import multiprocessing
import os
import sys
import threading
import types
import weakref

ROUNDS = 50
WIDTHS = (1, 2, 4, 5, 6)


def expect(function, kind, label, facts):
    print(json.dumps([function, kind, label, facts]))


def define(name, body):
    scope = {"__name__": "__main__"}
    exec(compile(f"def {name}(x):\n {body}\n", "planted", "exec"), scope)
    return scope[name]


class Everything:
    def __init__(self):
        self.a = 0

    def method(self, *_):
        return 0

    __add__ = __neg__ = __lt__ = __getitem__ = __setitem__ = __contains__ = __call__ = method

    def __iter__(self):
        return iter(())


CLASSES = [type(f"C{i}", (Everything,), {}) for i in range(6)]
OBJECTS = [cls() for cls in CLASSES]
FUNCTIONS = [define(f"f{i}", "pass") for i in range(6)]
LAYOUTS = [Everything() for _ in range(6)]
for number, layout in enumerate(LAYOUTS):
    setattr(layout, f"b{number}", 0)

# Name, body, kind, label, arguments, and the fact that the i-th argument makes.
PLANTS = [
    ("binary", "x + 1", "operands", "+", OBJECTS, "C{i}, int"),
    ("unary", "-x", "operands", "unary -", OBJECTS, "C{i}"),
    ("compare", "x < 1.5", "operands", "<", OBJECTS, "C{i}, float"),
    ("index", "x['k']", "operands", "[]", OBJECTS, "C{i}, str"),
    ("assign", "x[0] = ''", "operands", "[]=", OBJECTS, "C{i}, int"),
    ("contains", "None in x", "operands", "in", OBJECTS, "NoneType, C{i}"),
    ("iterate", "for _ in x: pass", "operands", "iter", OBJECTS, "C{i}"),
    ("call", "x(0)", "call", "()", FUNCTIONS, "f{i}"),
    ("star", "x(*[0])", "call", "(*)", FUNCTIONS, "f{i}"),
    ("stars", "x(**{'x': 0})", "call", "(*)", FUNCTIONS, "f{i}"),
    ("callable", "x(1, 2)", "call", "()", OBJECTS, "C{i}.__call__"),
    ("construct", "x()", "call", "()", CLASSES, "class C{i}"),
    ("create", "x()", "create", "()", CLASSES, "C{i}{{a}}"),
    ("derive", "class D(x): z = 0", "define", "class", CLASSES, "{name}.<locals>.D(C{i}){{z}}"),
    ("load", "x.a", "load", ".a", OBJECTS, "C{i}{{a}}"),
    ("layout", "x.a", "load", ".a", LAYOUTS, "Everything{{a, b{i}}}"),
    ("method", "x.method()", "load", ".method", OBJECTS, "C{i}"),
    ("store", "x.a = 1", "store", ".a", LAYOUTS, "Everything{{a, b{i}}}"),
]


def plant(copies):
    """Returns work that is to run `copies` times."""
    calls = []
    for stem, body, kind, label, arguments, fact in PLANTS:
        for width in WIDTHS:
            name = f"{stem}{width}"
            function = define(name, body)
            counts = [(i + 1) * ROUNDS * copies for i in range(width)]
            expect(name, kind, label, {fact.format(i=i, name=name): counts[i] for i in range(width)})
            expect(name, "entries", "", sum(counts))
            calls += [(function, arguments[i]) for i in range(width) for _ in range(i + 1)]

    def work():
        for function, argument in calls * ROUNDS:
            function(argument)

    return work


def single():
    plant(1)()


def threads():
    work, done = plant(5), threading.Semaphore(0)
    sys.setswitchinterval(1e-5)
    for _ in range(2):
        threading.Thread(target=lambda: (work(), done.release())).start()
        _thread.start_new_thread(lambda: (work(), done.release()), ())
    work()
    for _ in range(4):
        done.acquire()


def double(x):
    return x + x


def children():
    double(1)
    if not os.fork():
        double(1.5)
        os._exit(0)
    os.wait()
    for method, argument in ("fork", "s"), ("spawn", b"b"):
        child = multiprocessing.get_context(method).Process(target=double, args=(argument,))
        child.start()
        child.join()
    expect("double", "operands", "+", {f"{t}, {t}": 1 for t in ("int", "float", "str", "bytes")})


def corners():
    # Past 255 names and arguments, an instruction has a prefix.
    wide = define("wide", "if not x: " + ", ".join(f"g{i}" for i in range(300)) + "\n x.a")
    wide(OBJECTS[0])
    expect("wide", "load", ".a", {"C0{a}": 1})

    def numbers(x):
        for _ in range(3):
            try:
                x = x + (yield)
            except KeyError:
                x = 0.5

    generator = numbers(1)
    next(generator), generator.send(1), generator.throw(KeyError), generator.close()
    expect(numbers.__qualname__, "operands", "+", {"int, int": 1})
    expect(numbers.__qualname__, "entries", "", 1)

    async def waiter(x):
        await asyncio.sleep(0)
        return -x

    asyncio.run(waiter(1)), asyncio.run(waiter(1j))
    expect(waiter.__qualname__, "operands", "unary -", {"int": 1, "complex": 1})

    # Types and code die, and others take their addresses.
    negate, call, addresses = define("negate", "not x"), define("reused", "x(0)"), set()
    for i in range(40):
        cls, function = type(f"T{i}", (), {}), define(f"g{i}", "pass")
        negate(cls()), call(function)
        addresses |= {id(cls), id(function.__code__)}
        dead = weakref.ref(cls), weakref.ref(function.__code__)
        del cls, function
        gc.collect(1)
        gc.collect() if dead[0]() or dead[1]() else None
        assert not dead[0]() and not dead[1]()
    assert len(addresses) < 80
    expect("negate", "operands", "not", {f"T{i}": 1 for i in range(40)})
    expect("reused", "call", "()", {f"g{i}": 1 for i in range(40)})

    twins, call = define("pair", "return lambda: 0, lambda: 0")(0), define("twins", "x()")
    call(twins[0]), call(twins[1]), call(twins[1])
    expect("twins", "call", "()", {"pair.<locals>.<lambda>": 1, "pair.<locals>.<lambda>#2": 2})

    # A shape outlives a change of its class, the order of attributes and the making of a dict.
    cls, load = type("M", (), {"a": 0}), define("mutated", "x.a")
    one, other = cls(), cls()
    one.p = one.q = other.q = other.p = 0
    load(one), load(other)
    cls.extra = vars(one)
    load(one)
    del one.p, other.p
    load(one), load(other)
    cls.__qualname__ = "N"
    load(other)
    other.__class__ = CLASSES[0]
    other.a = 0
    load(other)
    vars(one).update({f"k{i}": 0 for i in range(40)})
    load(one), load(cls)
    expect("mutated", "load", ".a",
           {"M{p, q}": 3, "M{q}": 2, "N{q}": 1, "C0{a, q}": 1, "N{...}": 1, "class N": 1})

    call = define("targets", "x([])")
    for callee in (len, [].append, type("L", (list,), {})().append, list.copy, [].__eq__, type,
                   dict.fromkeys, OBJECTS[0].method, OBJECTS[1].method, functools.partial(len),
                   collections.deque):
        call(callee)
    expect("targets", "call", "()", {
        "len": 1, "list.append": 2, "list.copy": 1, "list.__eq__": 1, "class type": 1,
        "dict.fromkeys": 1, "Everything.method": 2, "functools.partial.__call__": 1,
        "class collections.deque": 1})
    expect("targets", "create", "()", {"collections.deque": 1})
    expect("targets", "create", "[,]", {"list": 11})

    failing = define("failing", "try: int(x)\n except ValueError: pass")
    failing("1"), failing("one")
    expect("failing", "create", "()", {"int": 1})

    load = define("modules", "x.__name__")
    load(os), load(sys), load(types.ModuleType("caf\xe9\udc80"))
    expect("modules", "load", ".__name__", {"module os": 1, "module sys": 1, "module caf\xe9\\udc80": 1})


def names():
    load = define("odd", "x.a")
    for name in "b\0c", "b\0d":
        instance = Everything()
        setattr(instance, name, 0)
        load(instance)
    load(type("", (), {"a": 0})()), load(type("", (Everything,), {"__module__": "m"})())
    expect("odd", "load", ".a", {"Everything{a, b\\x00c}": 1, "Everything{a, b\\x00d}": 1,
                                 "(unnamed)": 1, "m.(unnamed){a}": 1})

    # Namesakes are numbered as they are written, not as they are called.
    makers = define("nest", "return lambda: lambda: 0, lambda: lambda: 0")(0)
    call, inner = define("nested", "x()"), "nest.<locals>.<lambda>.<locals>.<lambda>"
    call(makers[1]()), call(makers[1]()), call(makers[0]())
    expect("nested", "call", "()", {inner: 1, inner + "#2": 2})


def touchy():
    """Nothing of these may run."""
    def refuse(*_):
        os._exit(9)

    hooks = dict.fromkeys(("__repr__", "__str__", "__eq__", "__hash__", "__getattr__"), refuse)
    meta = type("Meta", (type,), {**hooks, "__getattribute__": refuse})
    cls = meta("Touchy", (), {**hooks, "__dict__": property(refuse), "__class__": property(refuse),
                              "__call__": lambda self: 0, "a": 0})
    use = define("use", "y = x()\n y.b = y.a\n y()\n y.b")
    use(cls)
    expect("use", "load", ".b", {"Touchy{b}": 1})


def tracers():
    """
    >>> double(1)
    2
    """
    events = []

    def tracer(frame, event, _):
        events.append((event, frame.f_code.co_name))
        return tracer

    def steps():
        yield
        yield

    generator = steps()
    next(generator)
    assert sys.gettrace() is None
    sys._getframe().f_trace = tracer
    sys.settrace(tracer)
    next(generator)
    sys.settrace(None)
    assert events == [("line", "tracers"), ("call", "steps"), ("line", "steps"),
                      ("return", "steps"), ("line", "tracers")], events
    double(1.5)
    doctest.run_docstring_examples(tracers, globals())
    double("s")
    expect("double", "operands", "+", {"float, float": 1, "int, int": 1, "str, str": 1})


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    globals()[sys.argv[1]]()
