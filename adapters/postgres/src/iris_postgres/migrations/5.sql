-- Erasing memory. It holds the namespace's row, as a writer does.

CREATE FUNCTION iris.erase_items(space_name text, ids text[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    space bigint;
    old iris.items;
BEGIN
    UPDATE iris.namespaces SET overview = NULL WHERE name = space_name RETURNING id INTO space;
    ids := ARRAY(SELECT item_id FROM iris.items WHERE namespace = space AND item_id = ANY(ids));
    FOR old IN DELETE FROM iris.items WHERE item_id = ANY(ids) RETURNING * LOOP
        DELETE FROM iris.postings WHERE namespace = space AND term = ANY(old.terms) AND position = old.position;
        UPDATE iris.namespaces SET live = live - (NOT old.forgotten)::integer, length = length - old.length
        WHERE id = space;
    END LOOP;
    DELETE FROM iris.revisions WHERE item_id = ANY(ids);
    DELETE FROM iris.citations WHERE item_id = ANY(ids);
    DELETE FROM iris.namespaces WHERE id = space AND NOT EXISTS (SELECT FROM iris.items WHERE namespace = space);
END
$$;
