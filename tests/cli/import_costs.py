#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""usage: import_costs.py SHAPE SUBJECT

Writes ./input: a file that has very many of two things, whose product no reader may pay.
SUBJECT is the program of tests/fuzz/subject.S.
"""

import struct
import sys

sys.dont_write_bytecode = True
from perf_data import BRANCHES, CPU, Event, assemble, padded, record, words

EVENT = Event(1, CPU | BRANCHES)
CODE, LEAF, NONE, PID = 0x401000, 0x401043, 2**32 - 1, 5
PSB, ENABLE, DISABLE, PAGING = b"\x02\x82" * 8, b"\x71" + words(LEAF)[:6], b"\x01", b"\x02\x43" + bytes(6)
CALL = ENABLE + DISABLE  # of leaf(), which has five instructions


def tsc(time):
    return b"\x19" + words(time)[:7]


def block(time, packets=CALL):
    return PSB + tsc(time) + b"\x99\x01\x02\x23" + packets


def piece(packets, cpu=NONE, tid=PID):
    packets += bytes(-len(packets) % 8)
    return record(71, words(len(packets), 0, 0, tid << 32, cpu)) + packets


def mapping(start=CODE, time=1, size=0x1000, path=None):
    return EVENT.other(1, words(PID << 32 | PID, start, size, 0x1000) + padded(path or SUBJECT), PID, time)


def switch(time, out=False, cpu=1):
    return record(14, words(PID << 32 | PID, time, cpu), out << 13)


def fork(pid):
    return EVENT.other(7, struct.pack("<IIIIQ", pid, PID, pid, PID, 2), PID, 2)


def capture(data, snapshots=False):
    """A tick is a nanosecond."""
    return assemble([EVENT], record(70, words(1, 0, 0, 1, 0, 1, 0, 0, 3, snapshots, 1)) + mapping() + data, "pipe")


def packets_and_switches():
    packets = block(100, ENABLE + tsc(900) + PAGING + b"\x2d\x43\x10" * 200000)
    return capture((switch(900) + switch(900, True)) * 60000 + piece(packets, 1))


def cpus():
    def cpu(n):
        switches = b"".join(switch(time, time % 2, n) for time in (100, 201, 10**6, 10**6 + 101))
        return switches + piece(block(110, CALL + tsc(10**6 + 10) + CALL), n)

    return capture(b"".join(map(cpu, range(60000))))


def snapshots():
    return capture(piece(block(100) + bytes(40000004) + block(200)) + piece(block(200)) * 30000, True)


def threads():
    return capture(b"".join(piece(block(100, b""), tid=tid) for tid in range(1, 150000)))


def threads_and_mappings():
    """Each thread's block begins before the last mapping, and ends after it."""
    mappings = b"".join(mapping((n + 2000) << 12) for n in range(3000)) + mapping(0x1000, 200)
    names = b"".join(EVENT.other(12, words(tid << 32 | PID), PID, 0) for tid in range(6, 3006))
    pieces = b"".join(piece(block(100, CALL + tsc(300) + CALL), tid=tid) for tid in range(6, 3006))
    return capture(mappings + names + pieces)


def depth_and_leaps():
    """The unwinder calls itself, and then jumps again and again to a function that has no frame."""
    unwinder, cold = 0x4010A4, 0x401076
    calls = b"\x71" + words(unwinder)[:6] + (b"\x04\x2d" + words(unwinder)[:2]) * 100000 + b"\x04" + DISABLE
    leap = b"\x31" + words(unwinder + 4)[:2] + b"\x2d" + words(cold)[:2] + b"\x3d" + words(cold)[:2] + DISABLE
    return capture(piece(block(100, calls + leap * 200000)))


def mappings_and_addresses():
    branches = [(CODE + n, CODE + n + 1, 0) for n in range(0, 200000, 2)]
    samples = b"".join(EVENT.sample(PID, 3, branches[at : at + 100]) for at in range(0, len(branches), 100))
    return assemble([EVENT], mapping(size=1 << 20) * 30000 + samples)


def process_mappings():
    return capture(mapping() * 65536 + piece(block(100)))


def inherited(count, start, path):
    mappings = b"".join(mapping(start + (n << 12), path=path) for n in range(count))
    return mappings + b"".join(map(fork, range(6, 6 + 3000000 // count)))


def inherited_code():
    return capture(inherited(100, 0xFFFFFFFF81000000, "/" + "x" * 4000))


def inherited_paths():
    return assemble([EVENT], inherited(100, CODE, "/" + "x" * 4000))


def repeated_ids():
    ids = 1 << 19
    attrs = (EVENT.attr() + words(104, 8 * ids)) * 4096
    header = words(104, 144, 104 + 8 * ids, len(attrs), 0, 0, 0, 0, 0, 0, 0, 0)
    return b"PERFILE2" + header + words(1) * ids + attrs


def json_objects():
    return b'{"cpus":[' + b"{}," * 5000000 + b"{}]}"


SUBJECT = sys.argv[2]
open("input", "wb").write(globals()[sys.argv[1].replace("-", "_")]())
