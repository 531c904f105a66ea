#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""usage: tests/fuzz/import_seeds.py BUILD

Rewrites the seeds of the targets for other tools' files, as corpus/NAME/seed-*. It needs
`make test-build`, and clang-19 with XRay's runtime.
"""

import json
import os
import re
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.dont_write_bytecode = True
sys.path.insert(0, str(HERE.parent / "cli"))
import perf_data as perf
from perf_data import record, words

BUILD = Path(sys.argv[1]).resolve()
SUBJECT = str(BUILD / "tests/fuzz/subject")
SUBJECT_FD, BUILD_ID = 200, "0123456789abcdef"
SUBJECT_PATH = f"/proc/self/fd/{SUBJECT_FD}"
KERNEL = 0xFFFFFFFF81000000

XRAY_PROGRAM = """
#include <thread>
#include <xray/xray_interface.h>
#include <xray/xray_log_interface.h>
#define TRACED [[clang::xray_always_instrument, gnu::noinline]]
volatile int sink;
TRACED [[clang::xray_log_args(1)]] void leaf(long i) { if (i == 2) throw 1; sink = i; }
TRACED void jump(long i) { sink = 1; leaf(i); }
TRACED void outer() {
    __xray_customevent("text", 4);
    try { for (long i = 0; i < 3; i++) jump(i); } catch (int) {}
    sink = 2;
}
int main() {
    __xray_log_select_mode("xray-fdr");
    __xray_log_init_mode("xray-fdr", "func_duration_threshold_us=0:buffer_size=256");
    __xray_patch();
    std::thread(outer).join();
    outer();
    __xray_log_finalize();
    __xray_log_flushLog();
}
"""


def save(target, name, data):
    (HERE / "corpus" / target).mkdir(parents=True, exist_ok=True)
    (HERE / "corpus" / target / f"seed-{name}").write_bytes(data)


def run(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def step(tool, *options):
    return run(BUILD / "tests/programs" / tool, *options, SUBJECT)


def write_xray():
    Path("app.cc").write_text(XRAY_PROGRAM)
    run("clang++-19", "-O2", "-fxray-instrument", "-o", "app", "app.cc")
    run("env", "XRAY_OPTIONS=xray_logfile_base=log.", "./app")
    save("xray", "two-threads", next(Path().glob("log.*")).read_bytes())


def write_samples():
    flat, stacks = (
        re.sub(r"\d+/\d+:", "5/5:", step("step_lbr", *options, "-d", "4", "--")).replace(SUBJECT, SUBJECT_PATH)
        for options in (("-p", "9"), ("-p", "7", "-g"))
    )
    save("perf_script", "flat", flat.encode())
    save("perf_script", "stacks", stacks.encode())
    save("perf_script", "counted", flat.split("\n", 1)[1].replace("\n", "\r\n3\r\n").encode())
    headed = re.sub(r"(?m)^(?=.)", "app 5/5 [001] 1.000002: ", flat).replace("00:00 0 0", f"<{BUILD_ID}>")
    save("perf_script", "headings", ("# captured on\n" + headed.replace("/P", "(app)/P")).encode())

    Path("script").write_text(flat)
    for how in ("mmap", "header"):
        perf.write_forked("script", BUILD_ID, how, "data")
        save("perf_data", f"id-in-{how}", Path("data").read_bytes())
    pairs = [(int(a, 16), int(b, 16), 1) for a, b in re.findall(r"0x(\w+)/0x(\w+)", flat)]
    events = [perf.Event(1, 0x14FFF, 15, perf.HW_INDEX), perf.Event(2, perf.IDENTIFIER | perf.BRANCHES)]
    data = mapping(events[0], 5, 0x401000) + events[0].other(3, words(5 << 32 | 5) + perf.padded("app"), 5, 1)
    for n in range(3):
        data += events[n % 2].sample(5, 9 - n, pairs[4 * n : 4 * n + 4]) + record(68)
    data += events[1].other(2, words(2, 17), 5, 10) + events[1].other(13, words(3), 5, 11)
    data += record(80, words(3) + perf.padded("host")) + record(66, words(8)) + words(0)
    for form in ("pipe", "zstd", "zstd2"):
        save("perf_data", form, perf.assemble(events, data, form))


def mapping(event, pid, start, time=1):
    return event.other(1, words(pid << 32 | pid, start, 0x1000, 0x1000) + perf.padded(SUBJECT_PATH), pid, time)


def save_bundle(name, description, files):
    text = json.dumps(description, separators=(",", ":")).replace(SUBJECT, str(SUBJECT_FD))
    for n, file in enumerate(files, SUBJECT_FD + 1):
        text = text.replace(f'"{file}"', f'"{n}"')
    save("bundle", name, b"\n--\n".join((text.encode(), *files.values())))


def write_stepped():
    for name, options in (("threads", "-m thread -R"), ("cpus", "-m cpu -d overflow")):
        step("step_pt", *options.split(), "-q", "-t", "2", "-l", "90", "-b", "100", name)
        data = Path(name, "perf.data").read_bytes()
        save("perf_pt", name, data.replace(SUBJECT.encode(), SUBJECT_PATH.encode().ljust(len(SUBJECT), b"\0")))
        files = {file.name: file.read_bytes() for file in sorted(Path(name).glob("[0-9]*"))}
        save_bundle(name, json.loads(Path(name, "trace.json").read_text()), files)


def interrupted(base, time):
    """Packets that step_pt never writes: an interrupt, new page tables, finer times, missing code."""
    leaf = base + 0x43

    def ip(opcode, address):
        return bytes([0xC0 | opcode]) + words(address)

    def tsc(ticks):
        return b"\x19" + words(time + ticks)[:7]

    tip, enable, fup, disable = 0x0D, 0x11, 0x1D, b"\x01"
    header = b"\x02\x82" * 8 + tsc(0) + b"\x02\x73" + bytes(5) + b"\x02\x03\x0c\x00\x99\x01"
    packets = header + ip(fup, leaf) + b"\x02\x23" + ip(fup, leaf + 1) + ip(tip, KERNEL + 0x43) + b"\x59\x01\x0b"
    packets += b"\x02\x43" + bytes(6) + ip(tip, leaf + 1) + tsc(20) + ip(tip, 0x9000) + ip(tip, leaf)
    return packets + disable + tsc(40) + ip(enable, leaf) + ip(fup, leaf + 2) + disable


def write_interrupted():
    description = json.loads(Path("cpus/trace.json").read_text())
    description["processes"][0]["modules"][0] |= {"file": SUBJECT, "uuid": BUILD_ID}
    description["cpus"] = description["cpus"][:1]
    out = record(15, words(0, 1000 << 32 | 1000, 1000100), 1 << 13)
    save_bundle("interrupts", description, {"0.pt": interrupted(0x401000, 100), "0.switch": out})
    del description["processes"]
    description["kernel"] = {"file": SUBJECT, "loadAddress": hex(KERNEL - 0x1000)}
    save_bundle("kernel", description, {"0.pt": interrupted(KERNEL, 100)})

    event = perf.Event(1, perf.CPU)
    stream = b"".join(interrupted(0x401000, 100 * n) for n in (1, 2, 3))
    for name, second in (("pieces", 168), ("snapshots", 96)):
        data = record(79, words(0, 1, 0)) + record(80, words(9) + b"\x18\0\0\0" + perf.padded("GenuineIntel,6,78,3"))
        data += record(70, words(1, 0, 0, 1, 0, 1, 0x400, 0x800, 3, name == "snapshots", 1, 0x200, 0x3C000, 100, 2, 2, 12))
        data += mapping(event, 5, 0x401000) + mapping(event, 2**32 - 1, KERNEL) + mapping(event, 5, 0x401000, 210)
        data += event.other(12, words(5 << 32 | 5), 5, 90) + event.other(14, b"", 5, 125, 1 << 13)
        data += event.other(7, struct.pack("<IIIIQ", 6, 5, 6, 5, 2), 5, 126) + event.other(14, b"", 6, 130)
        data += event.other(11, words(0, 300, 1), 6, 250)
        for start, piece in ((0, stream[:168]), (second, stream[second:])):
            piece += bytes(-len(piece) % 8)
            data += record(71, words(len(piece), start, 0, 5 << 32, 1)) + piece
        save("perf_pt", name, perf.assemble([event], data, "pipe"))


with tempfile.TemporaryDirectory() as scratch:
    os.chdir(scratch)
    write_xray()
    write_samples()
    write_stepped()
    write_interrupted()
