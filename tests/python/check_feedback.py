# SPDX-License-Identifier: MIT
"""usage: check_feedback.py EXPECTED REPORT. Compares planted_sites.py's lines with a JSON report."""
import json
import sys

with open(sys.argv[1]) as lines, open(sys.argv[2]) as report:
    expected, sites = [json.loads(line) for line in lines], json.load(report)["sites"]


def summary(site):
    facts = {", ".join(filter(None, (fact["shape"], fact.get("right")))): fact["count"]
             for fact in site["facts"]}
    return site["state"], site["count"], facts


wrong = 0
for function, kind, label, facts in expected:
    own = [site for site in sites if site["function"] == function]
    if kind == "entries":
        want, got = facts, list({site["function_count"] for site in own})
    else:
        state = "mono" if len(facts) == 1 else "poly" if len(facts) <= 4 else "mega"
        want = state + "morphic", sum(facts.values()), facts
        got = [summary(site) for site in own if (site["kind"], site["label"]) == (kind, label)]
    if want not in got:
        print(f"{function} {kind} {label}: expected {want}, got {got}")
        wrong += 1
print(f"{len(expected) - wrong} of {len(expected)}")
sys.exit(wrong > 0)
