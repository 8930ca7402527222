-- See the Postgres schema for what these hold. Its migration 3 has nothing to do here.
CREATE TABLE insights (
    machine    BLOB    NOT NULL,
    period_ms  INTEGER NOT NULL,
    begins_at  INTEGER NOT NULL,
    part       INTEGER NOT NULL,
    sequence   INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    body       BLOB    NOT NULL,
    PRIMARY KEY (machine, period_ms, begins_at, part)
) STRICT;
CREATE INDEX insights_by_expiry ON insights (expires_at);

ALTER TABLE live_executions ADD queues BLOB;
ALTER TABLE live_executions ADD queued_at INTEGER;
CREATE INDEX live_in_queues ON live_executions (queued_at) WHERE queued_at IS NOT NULL;
