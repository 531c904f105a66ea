# SPDX-License-Identifier: MIT
"""usage: perfetto_compare.py PERFETTO_SQL TRACE [FILTER...] [-- QUERY...]

Exports TRACE, loads it in Perfetto's trace processor, and fails unless that sees what `show` and
`threads` print. Then prints the rows of each QUERY. Of the filters, `threads` must know all.
"""
import collections
import json
import subprocess
import sys

STATES = {"Running": "running", "R": "runnable", "S": "blocked", "D": "blocked", "T": "blocked"}
QUERIES = {
    "errors": "select name, value from stats where severity != 'info' and value > 0",
    "slices": """select ifnull(tid, 0), ts, dur, depth, category, hex(s.name) from slice s
        left join thread_track t on t.id = s.track_id left join thread using (utid)
        where category not in ('gap', 'wakeup', 'sched')""",
    "gaps": "select ts, dur, name from slice where category = 'gap'",
    "sched": "select tid, cpu, ts, dur from sched join thread using (utid) where tid != 0",
    "states": "select tid, ts, dur, state from thread_state join thread using (utid) where tid",
    "unknown": """select tid, ts, dur from slice s join thread_track t on t.id = s.track_id
        join thread using (utid) where category = 'sched'""",
    "threads": "select tid, pid, hex(t.name) from thread t join process using (upid)",
}


def run(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def load(processor, extra):
    queries = {**QUERIES, "extra": ""}
    script = [sql for name, query in queries.items() for sql in (f"select '#{name}'", query) if sql]
    tables = {}
    for line in run(processor, "out.pftrace", *script, *extra).splitlines():
        if line[1:] in queries:
            rows = tables[line[1:]] = []
        else:
            rows.append(tuple(line.split("|")))
    return tables


def same(what, seen, wanted):
    seen, wanted = (collections.Counter(tuple(map(str, row)) for row in rows)
                    for rows in (seen, wanted))
    if seen != wanted:
        sys.exit(f"{what}: only Perfetto has {list(seen - wanted)[:8]}, "
                 f"only tracectl has {list(wanted - seen)[:8]}")
    print(f"{what}: {sum(seen.values())}")


def as_slice(item):
    if item["type"] == "call":
        rest = item["start_ns"], item["dur_ns"], item["depth"], item["layer"], item["name"]
    else:
        name = f"event {item['event_type']}" if "event_type" in item else item["text"]
        rest = item["ts_ns"], 0, item["depth"], "mark", name
    return item["tid"], *rest[:-1], rest[-1].encode().hex().upper()


def compare_calls(tables, items):
    same("slices", tables["slices"], [as_slice(item) for item in items if item["type"] != "gap"])
    same("gaps", tables["gaps"], [(gap["start_ns"], gap["end_ns"] - gap["start_ns"], gap["cause"])
                                  for gap in items if gap["type"] == "gap"])


def state_totals(tables, end):
    """Perfetto's time in each state, less what the export labels unknown."""
    totals = collections.Counter()
    unknown = collections.defaultdict(list)
    for tid, start, length in (map(int, row) for row in tables["unknown"]):
        unknown[tid].append((start, start + length))
        totals[tid, "unknown"] += length
    for *numbers, state in tables["states"]:
        tid, start, length = map(int, numbers)
        length = end - start if length < 0 else length
        if state != "X":
            totals[tid, STATES[state]] += length - sum(
                max(0, min(to, start + length) - max(since, start)) for since, to in unknown[tid])
    return [(*key, ns) for key, ns in totals.items() if ns]


def compare_threads(tables, threads, end):
    same("executions", tables["sched"],
         [(thread["tid"], turn["cpu"], turn["start_ns"], turn["end_ns"] - turn["start_ns"])
          for thread in threads for turn in thread["executions"]])
    same("states", state_totals(tables, end),
         [(thread["tid"], state, thread[f"{state}_ns"]) for thread in threads
          for state in ("running", "runnable", "blocked", "unknown") if thread[f"{state}_ns"]])
    ran = {str(thread["tid"]): thread for thread in threads if thread["executions"]}
    same("threads", [row for row in tables["threads"] if row[0] in ran],
         [(tid, thread["pid"], thread["comm"].encode().hex().upper())
          for tid, thread in ran.items()])


def threads_of(*selection):
    return json.loads(run("tracectl", "threads", "--json", *selection))["threads"]


def main(processor, trace, *rest):
    split = rest.index("--") if "--" in rest else len(rest)
    selection = trace, *rest[:split]
    run("tracectl", "export", "--format", "perfetto", "-o", "out.pftrace", *selection)
    tables = load(processor, rest[split + 1:])
    same("errors", tables["errors"], [])
    lines = run("tracectl", "show", "--json", *selection).splitlines()
    compare_calls(tables, [json.loads(line) for line in lines])
    if tables["sched"]:
        end = max(turn["end_ns"] for thread in threads_of(trace) for turn in thread["executions"])
        compare_threads(tables, [thread for thread in threads_of(*selection) if thread["tid"]], end)
    for row in tables["extra"]:
        print("|".join(row))


main(*sys.argv[1:])
