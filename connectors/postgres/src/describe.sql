-- The columns of the tables in $1, in order. A domain gives way to its base type.
with recursive attribute as (
    select wanted.place, a.attrelid, a.attnum, a.attname,
        -- From version 18, older rows may break a constraint that is `not valid`.
        a.attnotnull and not exists (
            select from pg_catalog.pg_constraint
            where conrelid = a.attrelid and contype = 'n' and conkey[1] = a.attnum and not convalidated
        ) as attnotnull,
        a.atttypid as type, a.atttypmod as modifier
    from unnest($1::text[]) with ordinality as wanted (name, place)
    join pg_catalog.pg_attribute a on a.attrelid = pg_catalog.to_regclass(wanted.name)
    where a.attnum > 0 and not a.attisdropped
    union all
    select a.place, a.attrelid, a.attnum, a.attname, a.attnotnull, t.typbasetype, t.typtypmod
    from attribute a
    join pg_catalog.pg_type t on t.oid = a.type and t.typtype = 'd'
)
select a.place, a.attname::text as name, a.attnotnull as required, a.type::int8, a.modifier,
    pg_catalog.format_type(a.type, a.modifier) as native,
    case when t.typtype = 'e' then array(
        select enumlabel::text from pg_catalog.pg_enum where enumtypid = t.oid order by enumsortorder
    ) end as labels,
    (
        select array_position(conkey, a.attnum) from pg_catalog.pg_constraint
        where conrelid = a.attrelid and contype = 'p'
    ) as key_place
from attribute a
join pg_catalog.pg_type t on t.oid = a.type and t.typtype <> 'd'
order by a.place, a.attnum
