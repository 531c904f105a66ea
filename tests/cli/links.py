# SPDX-License-Identifier: MIT
"""links.py PAGE...: prints each link within the tree that leads nowhere, and then fails."""

import re
import sys
from collections import Counter
from pathlib import Path


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```$", "", page.read_text())


def anchors(page):
    """As GitHub makes them from the headings."""
    seen = Counter()
    for heading in re.findall(r"(?m)^#+ (.*)", prose(page)):
        slug = re.sub(r"[^\w\- ]", "", heading.strip().lower()).replace(" ", "-")
        yield f"{slug}-{seen[slug]}" if seen[slug] else slug
        seen[slug] += 1


def broken_links(page):
    text = re.sub(r"`[^`\n]*`", "code", prose(page))
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", text):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or anchor and anchor not in anchors(target):
            yield f"{page}: {link}"


broken = [line for page in sys.argv[1:] for line in broken_links(Path(page))]
sys.exit("\n".join(broken) or None)
