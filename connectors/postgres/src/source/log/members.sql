-- The relations that hold the rows of the tables in $1: each table, its partitions and its heirs.
-- $2 is the publication. A relation's stamp changes with all that may change its rows unlogged.
with recursive member as (
    select place, pg_catalog.to_regclass(name)::oid as id, null::text as attached
    from unnest($1::text[]) with ordinality as wanted (name, place)
    union
    select m.place, i.inhrelid, concat(m.attached, ' ', i.xmin)
    from member m join pg_catalog.pg_inherits i on i.inhparent = m.id
)
select json_build_object(
    'table', m.place - 1, 'id', m.id::int8, 'name', format('%I.%I', n.nspname, c.relname),
    'is_table', c.relkind = 'r', 'is_logged', c.relpersistence = 'p',
    'is_ours', pg_catalog.pg_has_role(c.relowner, 'usage'), 'columns', a.names,
    'identity', case when c.relreplident = 'f' then a.names else array(
        select attname::text from pg_catalog.pg_index i
        join pg_catalog.pg_attribute on attrelid = c.oid and attnum = any(indkey[:indnkeyatts - 1])
        where indrelid = c.oid and indimmediate and indisvalid
            and case c.relreplident when 'd' then indisprimary else indisreplident end
        order by attnum
    ) end,
    'generated', a.generated, 'has_virtual_identity', c.relreplident = 'f' and a.has_virtual,
    'defers_key', exists (
        select from pg_catalog.pg_index where indrelid = c.oid and indisprimary and not indimmediate
    ),
    'stamp',
    concat_ws(' ', m.id, m.attached, c.relfilenode, c.relreplident, c.relrowsecurity, a.stamp, (
        select concat_ws(' ', p.oid, p.xmin,
            array(select oid from pg_catalog.pg_publication_namespace where pnpubid = p.oid order by 1),
            array(
                select oid from pg_catalog.pg_publication_rel
                where prpubid = p.oid
                    and (prrelid = c.oid or prrelid in (select pg_catalog.pg_partition_ancestors(c.oid)))
                order by 1
            ))
        from pg_catalog.pg_publication p where pubname = $2
    ), (
        -- A label or a field may be renamed deep within an array or a composite.
        with recursive used (id) as (
            select unnest(a.own_types)
            union
            select part.id from used, lateral (
                select unnest(array[typelem, typbasetype]) from pg_catalog.pg_type where oid = used.id
                union all select rngsubtype from pg_catalog.pg_range where used.id in (rngtypid, rngmultitypid)
                union all select atttypid from pg_catalog.pg_type t
                join pg_catalog.pg_attribute on attrelid = typrelid where t.oid = used.id
            ) part (id) where part.id >= 16384
        )
        select string_agg(concat(id,
            array(select enumlabel from pg_catalog.pg_enum where enumtypid = id order by enumsortorder),
            array(
                select atttypid from pg_catalog.pg_type t
                join pg_catalog.pg_attribute on attrelid = typrelid where t.oid = id order by attnum
            )), ' ' order by id)
        from used
    ))
)::text
from member m
join pg_catalog.pg_class c on c.oid = m.id and c.relkind <> 'p'
join pg_catalog.pg_namespace n on n.oid = c.relnamespace
cross join lateral (
    select coalesce(array_agg(attname::text order by attnum), '{}') as names,
        coalesce(array_agg(attname::text) filter (where attgenerated <> ''), '{}') as generated,
        coalesce(bool_or(attgenerated = 'v'), false) as has_virtual,
        array_agg(atttypid) filter (where atttypid >= 16384) as own_types,
        string_agg(concat_ws(' ', attnum, attname, atttypid, atttypmod, case when attgenerated <> '' then (
            select oid from pg_catalog.pg_attrdef where adrelid = attrelid and adnum = attnum
        ) end), ',' order by attnum) as stamp
    from pg_catalog.pg_attribute where attrelid = c.oid and attnum > 0 and not attisdropped
) a
order by m.place, m.id
