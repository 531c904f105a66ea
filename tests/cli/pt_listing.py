# SPDX-License-Identifier: MIT
"""What a program did by its single-stepped addresses and objdump, in tracectl's formats.

pt_listing.py counts|bolt|names CAPTURE PROGRAM
"""
import collections
import json
import pathlib
import re
import subprocess
import sys

form, capture, program = sys.argv[1], pathlib.Path(sys.argv[2]), pathlib.Path(sys.argv[3])
modules = json.loads((capture / "trace.json").read_text())["processes"][0]["modules"]
base = next(int(str(m["loadAddress"]), 0) for m in modules if m["systemPath"].endswith(program.name))

sizes, names = {}, {}
for line in subprocess.check_output(["objdump", "-dw", "-j.text", program], text=True).splitlines():
    if found := re.match(r"(\w+) <(.*)>:", line):
        start, function = int(found[1], 16), found[2]
    elif found := re.match(r" *(\w+):\t([\w ]+)\t", line):
        address = int(found[1], 16)
        sizes[address] = len(found[2].split())
        names[address] = f"{function}+{address - start}"

ranges, branches = collections.Counter(), collections.Counter()
for truth in sorted(capture.glob("*.truth")):
    run = [int(line.split()[0], 16) - base for line in truth.read_text().splitlines()]
    run = [address if address in sizes else 0 for address in run]
    if form == "names":
        print(*(names[a] for a in run if a), sep="\n")
    first = 0
    for source, target in zip(run, run[1:]):
        if target == run[0]:  # the thread begins its next run, which no branch leads to
            first = 0
        elif target != source + sizes.get(source, 0):
            branches[source, target] += 1
            if first:
                ranges[first, source] += 1
            first = target

if form == "bolt":
    for kind, pairs in ("B", branches), ("F", ranges):
        for (source, target), count in pairs.items():
            print(f"{kind} {source:x} {target:x} {count}")
elif form == "counts":
    page = min(sizes) & ~0xFFF
    for link, pairs in ("-", ranges), ("->", branches):
        for (source, target), count in pairs.items():
            if source and target:
                print(f"{source - page:x}{link}{target - page:x}:{count}")
