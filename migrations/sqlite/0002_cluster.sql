-- See the Postgres schema for what these hold.
CREATE TABLE stepwell_migrations (
    version       INTEGER NOT NULL,
    step          INTEGER NOT NULL,
    oldest_format INTEGER NOT NULL,
    PRIMARY KEY (version, step)
) STRICT;

CREATE TABLE stepwell_cluster (
    id            INTEGER PRIMARY KEY CHECK (id = 1),
    version       INTEGER NOT NULL,
    first_version INTEGER NOT NULL,
    settings      BLOB
) STRICT;

-- All that a release of format 1 looks at. It refuses a database that has a version above 1 here.
CREATE TABLE IF NOT EXISTS schema_migrations (version integer PRIMARY KEY);

CREATE TRIGGER refuse_format_1 AFTER UPDATE ON stepwell_cluster WHEN NEW.version > 1
BEGIN
    INSERT OR IGNORE INTO schema_migrations VALUES (2);
END;
