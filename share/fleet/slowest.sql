-- SPDX-License-Identifier: MIT
-- The fleet's slowest calls, each with its trace and its place there. A flagged call's duration
-- is not known, so it is left out, as from the MAX of `tracectl report`.
SELECT dur_ns, name, layer, rig, build, tid, start_ns, location, sha256
FROM
(
    SELECT dur_ns, name, layer, tid, start_ns, load
    FROM tracecore.calls
    WHERE load GLOBAL IN (SELECT load FROM tracecore.traces) AND empty(flags) /* conditions */
    ORDER BY dur_ns DESC, load, tid, start_ns
    LIMIT 20
)
ANY INNER JOIN (SELECT load, rig, build, location, sha256 FROM tracecore.traces) USING load
ORDER BY dur_ns DESC, sha256, tid, start_ns
