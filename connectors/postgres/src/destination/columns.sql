-- What a writer must know of each column of the tables in $1, in order.
-- A domain gives way to its base type, and an array to its element's.
with recursive attribute as (
    select wanted.place, a.attrelid, a.attnum, a.attcollation,
        case
            when a.attgenerated <> '' then 'computed'
            when a.attidentity = 'a' then 'identity'
            when a.atthasdef or a.attidentity <> '' then 'default'
            else 'null'
        end as filling,
        a.atttypid as type, a.atttypmod as modifier, false as in_array
    from unnest($1::text[]) with ordinality as wanted (name, place)
    join pg_catalog.pg_attribute a on a.attrelid = pg_catalog.to_regclass(wanted.name)
    where a.attnum > 0 and not a.attisdropped
    union all
    select a.place, a.attrelid, a.attnum, a.attcollation, a.filling,
        case t.typtype when 'd' then t.typbasetype else t.typelem end,
        case t.typtype when 'd' then t.typtypmod else a.modifier end,
        a.in_array or t.typtype <> 'd'
    from attribute a
    join pg_catalog.pg_type t on t.oid = a.type and (t.typtype = 'd' or t.typcategory = 'A')
)
select a.place, a.filling,
    t.typname = 'bpchar' or t.typnamespace <> 'pg_catalog'::regnamespace and t.typtype <> 'e'
        or exists (
            select from pg_catalog.pg_collation where oid = a.attcollation and not collisdeterministic
        ) as is_loose,
    case
        when t.typnamespace <> 'pg_catalog'::regnamespace then null
        when t.typname in ('time', 'timetz', 'timestamp', 'timestamptz') and a.modifier between 0 and 5
            then a.modifier
        when t.typname = 'interval' then least(a.modifier & 65535, 6)
        -- These arrive as text, of which the server would round the nanoseconds.
        when t.typname = 'timetz' or a.in_array and t.typname in ('time', 'timestamp', 'timestamptz')
            then 6
        when t.typname = 'numeric' and a.in_array and a.modifier >= 4
            then greatest((((a.modifier - 4) & 2047) # 1024) - 1024, 0)
        when t.typname = 'money' then 2
    end as fraction_digits
from attribute a
join pg_catalog.pg_type t on t.oid = a.type and t.typtype <> 'd' and t.typcategory <> 'A'
order by a.place, a.attnum
