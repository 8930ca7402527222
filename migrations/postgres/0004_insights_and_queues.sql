-- A row of insights is what one node counted for one machine in one period. The node replaces it as the counts
-- grow, so no two nodes write the same row, and a write that is repeated counts nothing twice.
--
-- A live row gains the queues that its execution is in, and since when. Both are null while it is in none.

-- step
CREATE TABLE insights (
    machine    uuid   NOT NULL,
    period_ms  bigint NOT NULL,
    begins_at  bigint NOT NULL,
    part       bigint NOT NULL,
    sequence   bigint NOT NULL, -- rises with each write, so that a late one changes nothing
    expires_at bigint NOT NULL,
    body       bytea  NOT NULL,
    PRIMARY KEY (machine, period_ms, begins_at, part)
) WITH (fillfactor = 70);
CREATE INDEX insights_by_expiry ON insights (expires_at);

-- step on live_executions
ALTER TABLE live_executions ADD queues bytea, ADD queued_at bigint;

-- step building live_in_queues
CREATE INDEX CONCURRENTLY live_in_queues ON live_executions (queued_at) WHERE queued_at IS NOT NULL
