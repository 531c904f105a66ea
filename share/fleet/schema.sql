-- SPDX-License-Identifier: MIT
-- Run on every shard of the cluster named "tracecore". Running it again changes nothing.

CREATE DATABASE IF NOT EXISTS tracecore;

-- The rows of `tracectl export --format ndjson`. Those of a load that did not finish stay
-- here, so a query must keep to: load GLOBAL IN (SELECT load FROM tracecore.traces).
CREATE TABLE IF NOT EXISTS tracecore.calls_local
(
    load String,
    rig String,
    build String,
    name String,
    layer String,
    pid UInt32,
    tid UInt32,
    comm String,
    cpu UInt32,
    start_ns UInt64,
    dur_ns UInt64,
    self_ns UInt64,
    depth UInt32,
    start String,
    `end` String,
    flags Array(String),
    arg Nullable(UInt64)
)
ENGINE = MergeTree
ORDER BY (name, load, start_ns);

CREATE TABLE IF NOT EXISTS tracecore.calls AS tracecore.calls_local
ENGINE = Distributed(tracecore, tracecore, calls_local, cityHash64(load, start_ns));

-- One row for each load that finished, written after its last call.
CREATE TABLE IF NOT EXISTS tracecore.loads_local
(
    sha256 String,
    revision UInt32,
    load String,
    rig String,
    build String,
    location String,
    loaded DateTime
)
ENGINE = MergeTree
ORDER BY sha256;

CREATE TABLE IF NOT EXISTS tracecore.loads AS tracecore.loads_local
ENGINE = Distributed(tracecore, tracecore, loads_local, cityHash64(load));

-- The one load that counts for each trace. Of two that raced, every reader picks the same.
CREATE VIEW IF NOT EXISTS tracecore.traces AS
SELECT sha256, revision, load, rig, build, location, loaded
FROM tracecore.loads
ORDER BY revision DESC, load DESC
LIMIT 1 BY sha256;
