#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""Writes perf.data files with known contents, and damages them.

random SEED FORM FILE     prints the samples, as `perf script -F tid,time,brstack` orders them
forked SCRIPT ID HOW FILE the script's samples, in a child of the process that has its mappings
damage FILE               tracectl must give what is sound in cut and overwritten copies
oversized KIND FILE       a small file that unpacks to gigabytes, or whose forks inherit millions
"""

import json
import random
import re
import struct
import subprocess
import sys

IP, TID, TIME, ADDR, READ, CHAIN, ID, CPU, PERIOD, STREAM, RAW, BRANCHES = (1 << n for n in range(12))
WEIGHT, IDENTIFIER = 1 << 14, 1 << 16
HW_INDEX, COUNTERS = 1 << 17, 1 << 19


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def record(kind, body=b"", misc=2):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def padded(text):
    return text.encode() + bytes(8 - len(text.encode()) % 8)


class Event:
    def __init__(self, ident, fields, read_format=0, branch_type=0):
        self.ident, self.read_format, self.branch_type = ident, read_format, branch_type
        self.fields = fields | IP | TID | TIME

    def attr(self):
        fixed = (self.ident, 1, self.fields, self.read_format, 1 << 18, 0, 0, 0, 8 | self.branch_type)
        return struct.pack("<II", 0, 128) + words(*fixed) + bytes(48)

    def pack(self, *parts):
        return b"".join(data for field, data in parts if self.fields & field)

    def other(self, kind, body, pid, time, misc=2):
        values = ((TID, pid << 32 | pid), (TIME, time), (ID, self.ident), (STREAM, 9), (CPU, 1))
        trailer = [(field, words(value)) for field, value in (*values, (IDENTIFIER, self.ident))]
        return record(kind, body + self.pack(*trailer), misc)

    def counts(self):
        form = self.read_format
        times = [5] * bin(form & 3).count("1")
        rest = [self.ident] * bool(form & 4) + [0] * bool(form & 16)
        self.value = getattr(self, "value", 0) + 1
        return words(1, *times, self.value, *rest) if form & 8 else words(self.value, *times, *rest)

    def sample(self, pid, time, branches):
        stack = words(len(branches)) + (words(3) if self.branch_type & HW_INDEX else b"")
        stack += b"".join(words(*branch) for branch in branches)
        stack += words(*[7] * len(branches)) if self.branch_type & COUNTERS else b""
        values = ((IDENTIFIER, self.ident), (IP, 0x1000), (TID, pid << 32 | pid), (TIME, time))
        values += ((ADDR, 8), (ID, self.ident), (STREAM, 9), (CPU, 1), (PERIOD, 1))
        parts = [(field, words(value)) for field, value in values]
        parts += [(READ, self.counts()), (CHAIN, words(3, 2**64 - 512, 0x1000, 0x2000))]
        parts += [(RAW, struct.pack("<I", 12) + bytes(12)), (BRANCHES, stack), (WEIGHT, words(4))]
        return record(9, self.pack(*parts))


def compressed(data, kind):
    """One frame of raw zstd blocks, cut without regard to the records in it."""
    out, start = b"", b"\x28\xb5\x2f\xfd\x00\x58"
    for at in range(0, len(data), 999):
        piece = data[at : at + 999]
        piece, start = start + (len(piece) << 3).to_bytes(3, "little") + piece, b""
        out += record(kind, piece if kind == 81 else words(len(piece)) + piece + bytes(-len(piece) % 8))
    return out


def assemble(events, data, form="file", build_ids=b""):
    if form == "pipe":
        attrs = b"".join(record(64, event.attr() + words(event.ident)) for event in events)
        return b"PERFILE2" + words(16) + attrs + data
    if form.startswith("zstd"):
        data = compressed(data, 81 if form == "zstd" else 83)
    ids = words(*(event.ident for event in events))
    attrs = b"".join(event.attr() + words(104 + 8 * n, 8) for n, event in enumerate(events))
    start = 104 + len(ids) + len(attrs)
    header = words(104, 144, 104 + len(ids), len(attrs), start, len(data), 0, 0, 4, 0, 0, 0)
    features = words(start + len(data) + 16, len(build_ids)) + build_ids
    return b"PERFILE2" + header + ids + attrs + data + features


def write_random(seed, form, path):
    rng = random.Random(seed)
    optional = (ADDR, READ, CHAIN, ID, CPU, PERIOD, STREAM, RAW, WEIGHT)
    extras = (0, HW_INDEX, HW_INDEX | COUNTERS if form != "file" else 0)

    def fields():
        return sum(field for field in optional if rng.random() < 0.6)

    first = fields() | (IDENTIFIER if int(seed) % 2 else ID)
    second = fields() | IDENTIFIER if first & IDENTIFIER else first
    read_format = rng.randrange(32) | 4
    events = [
        Event(n + 1, chosen | BRANCHES, read_format, rng.choice(extras))
        for n, chosen in enumerate((first, second))
    ]
    data, truth = events[1].other(2, words(2, 17), 70, 5), []
    for turn in range(6):
        # A round reaches back into the one before it.
        for time in rng.sample(range(turn * 1000 + turn + 10, turn * 1000 + 1900, 10), 10):
            branches = [
                (rng.getrandbits(64), rng.getrandbits(40), rng.choice((1, 2)) | rng.randrange(999) << 4)
                for _ in range(rng.randint(1, 32))
            ]
            data += rng.choice(events).sample(70, 10**9 + time, branches)
            text = (f"{a:#x}/{b:#x}/{'M' if c & 1 else 'P'}/{c >> 4}" for a, b, c in branches)
            truth.append(f"70 {10**9 + time} {' '.join(text)}")
        data += record(68)
    print("\n".join(sorted(truth)))
    open(path, "wb").write(assemble(events, data, form))


def write_forked(script, build_id, how, path):
    event, ident = Event(1, BRANCHES), bytes.fromhex(build_id)
    maps, samples, build_ids = b"", b"", b""
    for line in open(script):
        if found := re.search(r"\[(\w+)\((\w+)\) @ (\w+) .*\]: \S+ (.*)", line):
            place = words(5 << 32 | 5, *(int(found[n], 16) for n in (1, 2, 3)))
            identity = struct.pack("<I20sII", len(ident), ident, 5, 2)
            misc = 2 | (1 << 14 if how == "mmap" else 0)
            maps += event.other(10, place + identity + padded(found[4]), 5, 1, misc)
            entry = struct.pack("<i20sI", -1, ident, len(ident)) + padded(found[4])
            build_ids += record(0, entry, 2 | 1 << 15) if how == "header" else b""
        elif pairs := re.findall(r"0x(\w+)/0x(\w+)", line):
            samples += event.sample(6, 3, [(int(a, 16), int(b, 16), 0) for a, b in pairs])
    fork = event.other(7, struct.pack("<IIIIQ", 6, 5, 6, 5, 2), 5, 2)
    open(path, "wb").write(assemble([event], samples + fork + maps, build_ids=build_ids))


def damage(path):
    def show(data):
        open("damaged.data", "wb").write(data)
        run = subprocess.run(["tracectl", "show", "--json", "damaged.data"], capture_output=True, timeout=20)
        assert run.returncode in (0, 1, 2) and (run.stderr or not run.returncode), run
        return {json.dumps(json.loads(line).get("entries")) for line in run.stdout.splitlines()}, run.stderr

    rng, whole = random.Random(1), open(path, "rb").read()
    sound = show(whole)[0]
    for _ in range(4):
        size = rng.randrange(len(whole) // 2, len(whole) * 9 // 10)
        got, warning = show(whole[:size])
        assert got < sound and len(got) > len(sound) // 4 and b"cut short" in warning, size
        at = rng.randrange(1500, len(whole) - 3000)
        got, warning = show(whole[:at] + rng.randbytes(1200) + whole[at + 1200 :])
        assert warning and len(got - sound) <= 1, at
        assert "zstd" in path or len(got & sound) > len(sound) - 12, at
        at = rng.randrange(8, 600)
        show(whole[:at] + rng.randbytes(2) + whole[at + 2 :])


def write_oversized(kind, path):
    event = Event(1, BRANCHES)
    if kind == "zstd":
        # A raw block with a record's header, and a block of one repeated byte as its body.
        unit = (8 << 3).to_bytes(3, "little") + struct.pack("<IHH", 70, 0, 65528)
        unit += (65520 << 3 | 2).to_bytes(3, "little") + b"\0"
        data = record(81, b"\x28\xb5\x2f\xfd\x00\x58") + record(81, unit * 1000) * 1000
    else:
        places = (words(5 << 32 | 5, n << 12, 4096, 0) + padded("/x") for n in range(4096))
        data = b"".join(event.other(1, place, 5, 1) for place in places)
        data += event.other(7, struct.pack("<IIIIQ", 6, 5, 6, 5, 2), 5, 2) * 100000
    open(path, "wb").write(assemble([event], data + event.sample(5, 3, [(1, 2, 0)])))


if __name__ == "__main__":
    commands = {"random": write_random, "forked": write_forked, "damage": damage, "oversized": write_oversized}
    commands[sys.argv[1]](*sys.argv[2:])
