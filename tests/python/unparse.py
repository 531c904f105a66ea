# SPDX-License-Identifier: MIT
"""usage: unparse.py [truth]. Prints a module as ast.unparse gives it back.

With `truth`, it prints instead what a profile function counts, in planted_sites.py's form.
"""
import ast
import json
import sys
import textwrap
from collections import Counter

targets, shapes, receivers, entries = Counter(), Counter(), Counter(), Counter()


def count(frame, event, _):
    code = frame.f_code
    if event != "call":
        return
    entries[code.co_qualname] += 1
    if frame.f_back.f_code is ast.NodeVisitor.visit.__code__:
        targets[f"ast.{code.co_qualname}"] += 1
    if code is ast.NodeVisitor.visit.__code__:
        node = frame.f_locals["node"]
        fields = ", ".join(sorted(vars(node)))
        shapes[f"ast.{type(node).__name__}" + (f"{{{fields}}}" if fields else "")] += 1
    if code is ast._Unparser.write.__code__:
        receivers[type(frame.f_locals["self"]._source).__name__] += 1


with open(textwrap.__file__) as source:
    tree = ast.parse(source.read())
if sys.argv[1:]:
    sys.setprofile(count)
    ast.unparse(tree)
    sys.setprofile(None)
    print(json.dumps(["NodeVisitor.visit", "call", "()", targets]))
    print(json.dumps(["NodeVisitor.visit", "load", ".__class__", shapes]))
    print(json.dumps(["_Unparser.write", "load", ".extend", receivers]))
    for name in "NodeVisitor.visit", "_Unparser.traverse", "_Unparser.write", "_Unparser.visit_Name":
        print(json.dumps([name, "entries", "", entries[name]]))
else:
    print(ast.unparse(tree))
