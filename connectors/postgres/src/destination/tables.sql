-- What a writer must know of each table in $1.
with target as (
    select wanted.place, c.oid, c.relkind,
        c.relhasrules or exists (
            select from pg_catalog.pg_trigger
            where not tgisinternal and tgenabled <> 'D'
                and (tgrelid = c.oid or tgrelid in (select relid from pg_catalog.pg_partition_tree(c.oid)))
        ) as has_triggers,
        -- Of a trigger's type, 7 is `before insert` for each row.
        exists (
            select from pg_catalog.pg_trigger join pg_catalog.pg_proc p on p.oid = tgfoid
            where tgrelid = c.oid and tgenabled <> 'D' and tgtype & 7 = 7
                and prosrc ~* 'insert\s+into' and prosrc ~* 'return\s+null'
        ) or exists (
            select from pg_catalog.pg_rewrite where ev_class = c.oid and ev_type = '3' and is_instead
        ) as diverts_rows,
        array(
            select heir.relnamespace::regnamespace::text from pg_catalog.pg_inherits
            join pg_catalog.pg_class heir on heir.oid = inhrelid
            where inhparent = c.oid and c.relkind = 'r'
        ) as schemas_of_heirs
    from unnest($1::text[]) with ordinality as wanted (name, place)
    join pg_catalog.pg_class c on c.oid = pg_catalog.to_regclass(wanted.name)
)
select place, oid::text as identity, relkind in ('r', 'p') as is_table, has_triggers,
    -- Heirs stand for partitions where a trigger, a rule or TimescaleDB hands them the parent's rows.
    cardinality(schemas_of_heirs) > 0
        and not '_timescaledb_internal' = any (schemas_of_heirs)
        and not diverts_rows as has_heirs,
    pg_catalog.row_security_active(oid) as has_policy
from target
