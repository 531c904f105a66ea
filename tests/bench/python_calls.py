# SPDX-License-Identifier: MIT
"""usage: python_calls.py WORKLOAD [cProfile]. Prints the workload's CPU seconds."""
import ast
import cProfile
import difflib
import io
import pprint
import sys
import time
import tokenize


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def calls():
    fibonacci(28)


def unparse():
    for _ in range(15):
        ast.unparse(tree)


def diff():
    lines = text.splitlines()[:500]
    list(difflib.ndiff(lines, [line.replace("e", "E", 1) for line in lines]))


def tokens():
    for _ in range(8):
        tokenize.untokenize(tokenize.generate_tokens(io.StringIO(text).readline))


def pretty():
    words = [{"line": i, "words": line.split()} for i, line in enumerate(text.splitlines())]
    for _ in range(3):
        pprint.pformat(words)


with open(difflib.__file__) as source:
    text = source.read()
tree = ast.parse(text)
workload = globals()[sys.argv[1]]
start = time.process_time()
if sys.argv[2:]:
    cProfile.Profile().runcall(workload)
else:
    workload()
print(time.process_time() - start)
