-- An index of each owner's runs.

ALTER TABLE iris.runs ADD COLUMN owner text COLLATE "C";
CREATE INDEX runs_by_owner ON iris.runs (owner, position) WHERE owner IS NOT NULL;

CREATE FUNCTION iris.append_with_owners(
    conversation text, expected bigint, again boolean,
    action text, holder text, epoch bigint, ttl float8,
    ids text[], kinds text[], formats integer[], contents bytea[],
    run_ids text[], run_sessions text[], phases text[], beginnings timestamptz[], run_versions bigint[],
    summaries bytea[],
    digests text[], blob_contents bytea[], owners text[]
) RETURNS TABLE (found_version bigint, found_holder text, found_epoch bigint, found_ttl float8, expired boolean)
LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY SELECT * FROM iris.append(
        conversation, expected, again, action, holder, epoch, ttl, ids, kinds, formats, contents,
        run_ids, run_sessions, phases, beginnings, run_versions, summaries, digests, blob_contents);
    IF NOT FOUND AND owners IS NOT NULL THEN
        UPDATE iris.runs r SET owner = given.owner FROM unnest(run_ids, owners) AS given (run_id, owner)
        WHERE r.run_id = given.run_id AND r.owner IS NULL;
    END IF;
END $$;
