-- SPDX-License-Identifier: MIT
-- Each function's figures by rig and build, as `tracectl report` gives them.
--
-- Percentile P of N calls is the ceil(N * P / 100)-th shortest. quantileExact() picks the next
-- one wherever that quotient is whole, so the rank is looked up in a cumulative histogram.
-- Flagged calls weigh nothing in it.
SELECT
    name, layer, rig, build, count, count - timed AS flagged, self_ns,
    if(timed = 0, NULL, durations[arrayFirstIndex(r -> r >= 1, ranks)]) AS min_ns,
    if(timed = 0, NULL, durations[arrayFirstIndex(r -> r * 100 >= timed * 50, ranks)]) AS p50_ns,
    if(timed = 0, NULL, durations[arrayFirstIndex(r -> r * 100 >= timed * 99, ranks)]) AS p99_ns,
    if(timed = 0, NULL, durations[arrayFirstIndex(r -> r >= timed, ranks)]) AS max_ns
FROM
(
    SELECT
        name, layer, rig, build,
        sum(bucket_count) AS count, sum(bucket_timed) AS timed, sum(bucket_self) AS self_ns,
        arraySort(groupArray(dur_ns)) AS durations,
        arrayCumSum(arraySort((n, d) -> d, groupArray(bucket_timed), groupArray(dur_ns))) AS ranks
    FROM
    (
        SELECT
            name, layer, rig, build, dur_ns,
            count() AS bucket_count, countIf(empty(flags)) AS bucket_timed,
            sum(self_ns) AS bucket_self
        FROM tracecore.calls
        WHERE load GLOBAL IN (SELECT load FROM tracecore.traces) /* conditions */
        GROUP BY name, layer, rig, build, dur_ns
    )
    GROUP BY name, layer, rig, build
)
ORDER BY name, layer, rig, build
