# SPDX-License-Identifier: MIT
"""usage: pt_truth.py DIRECTORY [FAULT BLOCK] <LISTING

Compares `show --instructions --json` with the TID.truth files that step_pt left in DIRECTORY.
They must be equal, except in the block that was spoilt.
"""
import collections
import itertools
import json
import pathlib
import sys

OVERFLOW_LOSS = 40  # as in tests/programs/pt/deal.c
CAUSES = {"packet": "damaged", "overflow": "overflow"}


def read_truth(path, hit):
    """The stretches that must come back, and the number of instructions between them."""
    stretches, spoilt = [""], 0
    lines = (line.split() for line in path.read_text().splitlines())
    for is_hit, group in itertools.groupby(lines, lambda fields: fields[1] == hit):
        addresses = [f"<{fields[0]}>" for fields in group]
        if is_hit:
            spoilt += len(addresses)
            stretches.append("")
        else:
            stretches[-1] = "".join(addresses)
    return stretches, spoilt


def holds(decoded, stretches):
    """Whether `decoded` is the stretches, with anything at all between one and the next."""
    if len(stretches) == 1:
        return decoded == stretches[0]
    first, *middle, last = stretches
    at, end = len(first), len(decoded) - len(last)
    for stretch in middle:
        at = decoded.find(stretch, at, end)
        if at < 0:
            return False
        at += len(stretch)
    return at <= end and decoded.startswith(first) and decoded.endswith(last)


def main(directory, fault=None, hit=None):
    threads, causes = collections.defaultdict(list), set()
    for item in map(json.loads, sys.stdin):
        if item["type"] == "gap":
            causes.add(item["cause"])
        else:
            threads[item["tid"]].append(f"<{item['ip']}>")
    paths = sorted(pathlib.Path(directory).glob("*.truth"))
    assert paths, "there is no truth"
    lost = 0
    for path in paths:
        stretches, spoilt = read_truth(path, hit)
        decoded = threads.pop(int(path.stem), [])
        ran = spoilt + sum(stretch.count("<") for stretch in stretches)
        assert holds("".join(decoded), stretches), (
            f"thread {path.stem} differs: it ran {ran} instructions, {spoilt} of them in the "
            f"spoilt block, and {len(decoded)} were decoded"
        )
        lost += ran - len(decoded)
    assert not threads, f"threads {list(threads)} never ran"
    if fault is None:
        assert not causes, f"there are gaps: {causes}"
    elif fault in CAUSES:
        assert CAUSES[fault] in causes, f"the gaps are {causes}"
    if fault == "overflow":
        # What ran after the last packet before the overflow cannot be known either.
        assert 0 <= lost <= 2 * OVERFLOW_LOSS, f"the overflow cost {lost} instructions"


main(*sys.argv[1:])
