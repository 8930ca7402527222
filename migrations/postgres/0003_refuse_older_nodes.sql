-- Every statement by which a node changes anything meets one of these triggers. A node of format 2 pays
-- only for the condition, which the migration of each later format replaces with its own.

-- step on nodes
CREATE TRIGGER refuse_older_node BEFORE INSERT OR UPDATE OR DELETE ON nodes FOR EACH STATEMENT
WHEN (current_setting('stepwell.format', true) IS DISTINCT FROM '2') EXECUTE FUNCTION stepwell_refuse_older_node();

-- step on live_executions
CREATE TRIGGER refuse_older_node BEFORE INSERT OR UPDATE OR DELETE ON live_executions FOR EACH STATEMENT
WHEN (current_setting('stepwell.format', true) IS DISTINCT FROM '2') EXECUTE FUNCTION stepwell_refuse_older_node();

-- step on executions
CREATE TRIGGER refuse_older_node BEFORE INSERT OR UPDATE OR DELETE ON executions FOR EACH STATEMENT
WHEN (current_setting('stepwell.format', true) IS DISTINCT FROM '2') EXECUTE FUNCTION stepwell_refuse_older_node();

-- step on resources
CREATE TRIGGER refuse_older_node BEFORE INSERT OR UPDATE OR DELETE ON resources FOR EACH STATEMENT
WHEN (current_setting('stepwell.format', true) IS DISTINCT FROM '2') EXECUTE FUNCTION stepwell_refuse_older_node();

-- step on revisions
CREATE TRIGGER refuse_older_node BEFORE INSERT OR DELETE ON revisions FOR EACH STATEMENT
WHEN (current_setting('stepwell.format', true) IS DISTINCT FROM '2') EXECUTE FUNCTION stepwell_refuse_older_node();

-- step on inbox
CREATE TRIGGER refuse_older_node BEFORE INSERT OR DELETE ON inbox FOR EACH STATEMENT
WHEN (current_setting('stepwell.format', true) IS DISTINCT FROM '2') EXECUTE FUNCTION stepwell_refuse_older_node();

-- step on outbox
CREATE TRIGGER refuse_older_node BEFORE UPDATE OR DELETE ON outbox FOR EACH STATEMENT
WHEN (current_setting('stepwell.format', true) IS DISTINCT FROM '2') EXECUTE FUNCTION stepwell_refuse_older_node();

-- step on activity_offers
CREATE TRIGGER refuse_older_node BEFORE UPDATE OR DELETE ON activity_offers FOR EACH STATEMENT
WHEN (current_setting('stepwell.format', true) IS DISTINCT FROM '2') EXECUTE FUNCTION stepwell_refuse_older_node();

-- step on members
CREATE TRIGGER refuse_older_node BEFORE DELETE ON members FOR EACH STATEMENT
WHEN (current_setting('stepwell.format', true) IS DISTINCT FROM '2') EXECUTE FUNCTION stepwell_refuse_older_node();
