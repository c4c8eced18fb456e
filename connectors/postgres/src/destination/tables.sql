-- What a writer must know of each table in $1.
with target as (
    select wanted.place, c.oid, c.relkind,
        c.relhasrules or exists (
            select from pg_catalog.pg_trigger
            where not tgisinternal and tgenabled <> 'D'
                and (tgrelid = c.oid or tgrelid in (select relid from pg_catalog.pg_partition_tree(c.oid)))
        ) as has_triggers,
        array(
            select heir.relnamespace::regnamespace::text from pg_catalog.pg_inherits
            join pg_catalog.pg_class heir on heir.oid = inhrelid
            where inhparent = c.oid and c.relkind = 'r'
        ) as schemas_of_heirs
    from unnest($1::text[]) with ordinality as wanted (name, place)
    join pg_catalog.pg_class c on c.oid = pg_catalog.to_regclass(wanted.name)
)
select place, oid::text as identity, relkind in ('r', 'p') as is_table, has_triggers,
    -- Heirs stand for partitions where a trigger or TimescaleDB hands them all the parent's rows.
    cardinality(schemas_of_heirs) > 0
        and not '_timescaledb_internal' = any (schemas_of_heirs)
        and not (has_triggers and pg_catalog.pg_relation_size(oid) = 0) as has_heirs
from target
