#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""compare.py CYCLE OURS [PERF]: judges snapshots of known_branches, and prints one line.

CYCLE is what known_branches prints, OURS is from `tracectl show --json`, and PERF is from
`perf script -F brstack`.
"""

import json
import re
import sys
from collections import Counter
from pathlib import Path

Edge = tuple[int, int]
Snapshot = list[Edge]

SNAPSHOTS_MIN = 20


class Mismatch(Exception):
    pass


def read_cycle(path: str) -> list[Edge]:
    lines = (line.split() for line in Path(path).read_text().splitlines())
    return [(int(source, 16), int(target, 16)) for source, target in lines]


def read_ours(path: str) -> list[Snapshot]:
    items = map(json.loads, Path(path).read_text().splitlines())
    return [
        [(int(entry["from"], 16), int(entry["to"], 16)) for entry in item["entries"]]
        for item in items
        if item["type"] == "branches"
    ]


def read_perf(path: str) -> list[Snapshot]:
    entry = re.compile(r"0x([0-9a-f]+)/0x([0-9a-f]+)")
    return [
        [(int(source, 16), int(target, 16)) for source, target in entry.findall(line)]
        for line in Path(path).read_text().splitlines()
    ]


def check(who: str, snapshots: list[Snapshot], cycle: list[Edge]) -> tuple[int, int]:
    """Returns how many snapshots hold the whole cycle, and their usual depth.

    An entry with an end outside the loop, such as an interrupt's, only breaks the sequence.
    """
    inside = range(min(map(min, cycle)), max(map(max, cycle)) + 1)
    before = {edge: cycle[index - 1] for index, edge in enumerate(cycle)}
    depths: Counter[int] = Counter()
    for snapshot in snapshots:
        expected = None
        for edge in snapshot:
            if edge[0] not in inside or edge[1] not in inside:
                expected = None
                continue
            if edge not in before:
                raise Mismatch(f"{who} has {edge[0]:#x} -> {edge[1]:#x}, which is never taken")
            if expected not in (None, edge):
                raise Mismatch(f"{who} has {edge[0]:#x} -> {edge[1]:#x} out of order")
            expected = before[edge]
        if set(cycle) <= set(snapshot):
            depths[len(snapshot)] += 1
    if depths.total() < SNAPSHOTS_MIN:
        raise Mismatch(f"{who} has the cycle in only {depths.total()} of {len(snapshots)} snapshots")
    return depths.total(), depths.most_common(1)[0][0]


def compare(cycle_path: str, ours_path: str, perf_path: str | None = None) -> str:
    cycle = read_cycle(cycle_path)
    count, depth = check("tracectl", read_ours(ours_path), cycle)
    if perf_path is None:
        return f"{count} snapshots follow the cycle, {depth} deep"
    perf_count, perf_depth = check("perf", read_perf(perf_path), cycle)
    if depth != perf_depth:
        raise Mismatch(f"tracectl's snapshots are {depth} deep, and perf's {perf_depth}")
    return f"{count} snapshots of ours and {perf_count} of perf's follow the cycle, {depth} deep"


if __name__ == "__main__":
    try:
        print(compare(*sys.argv[1:]))
    except Mismatch as mismatch:
        sys.exit(str(mismatch))
