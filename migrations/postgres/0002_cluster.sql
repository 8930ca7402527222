-- The steps of migrations that have been applied, and the oldest format whose nodes can use their result.
CREATE TABLE stepwell_migrations (
    version       integer NOT NULL,
    step          integer NOT NULL,
    oldest_format integer NOT NULL,
    PRIMARY KEY (version, step)
);

-- One row, for what belongs to the cluster and not to a node.
CREATE TABLE stepwell_cluster (
    id            integer PRIMARY KEY CHECK (id = 1),
    version       integer NOT NULL, -- the newest format that may be written, and the oldest that a node may have
    first_version integer NOT NULL, -- of the release that created the database
    settings      bytea             -- null until the first node records them
);

-- Refuses the write of a node whose format is below the cluster's version, and lets anyone else's pass.
-- Raising the version takes the same lock, so no such write is under way once it has risen. It runs as its
-- owner, since an older node's user may have no right to the table above.
CREATE FUNCTION stepwell_refuse_older_node() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    cluster_version integer;
    node_format integer := nullif(current_setting('stepwell.format', true), '');
BEGIN
    -- A node of format 1 does not say so. These settings of its sessions reach us through any pooler.
    IF node_format IS NULL AND current_setting('enable_mergejoin') = 'off'
        AND current_setting('idle_in_transaction_session_timeout') = '5s' THEN
        node_format := 1;
    END IF;
    IF node_format IS NOT NULL THEN
        PERFORM pg_advisory_xact_lock_shared(hashtext('stepwell version'));
        EXECUTE format('SELECT version FROM %I.stepwell_cluster WHERE id = 1', TG_TABLE_SCHEMA) INTO cluster_version;
        IF node_format < cluster_version THEN
            RAISE 'the cluster has moved on to a newer release than this node''s. Upgrade Stepwell'
                USING ERRCODE = 'object_not_in_prerequisite_state';
        END IF;
    END IF;
    RETURN NULL;
END
$$;

-- A release of format 1 refuses to start on a version above 1 in schema_migrations. That table is Stepwell's
-- only if such a release created the database.
CREATE FUNCTION stepwell_refuse_format_1() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    versions regclass := to_regclass(format('%I.schema_migrations', TG_TABLE_SCHEMA));
BEGIN
    IF versions IS NOT NULL THEN
        EXECUTE format('INSERT INTO %s VALUES (2) ON CONFLICT DO NOTHING', versions);
    END IF;
    RETURN NULL;
END
$$;

CREATE TRIGGER refuse_format_1 AFTER UPDATE ON stepwell_cluster FOR EACH ROW
WHEN (OLD.version = 1 AND NEW.version > 1) EXECUTE FUNCTION stepwell_refuse_format_1();
