-- Each function, operator and cast of Postgres's: its form, its name, and its parameters' types.
select
    case when aggkind = 'o' then 'within group'
         when prokind = 'a' then 'aggregate'
         when prokind = 'w' then 'window'
         else 'function' end,
    proname::text,
    (select string_agg(typname, ' ' order by place)
     from unnest(proargtypes::oid[]) with ordinality as parameter (id, place)
     join pg_type on pg_type.oid = id)
from pg_proc left join pg_aggregate on aggfnoid = pg_proc.oid
where provolatile <> 'v' and aggkind is distinct from 'h' and pronamespace = 'pg_catalog'::regnamespace
    -- A series between extremes would not end. The generated queries have these functions.
    and not proretset
    -- What is stable and takes nothing tells the time, or something of the server.
    and (pronargs > 0 or provolatile = 'i')
union
select 'operator', oprname, concat_ws(' ', l.typname, r.typname)
from pg_operator left join pg_type l on l.oid = oprleft join pg_type r on r.oid = oprright
union
select 'cast', target.typname, source.typname
from pg_type source, pg_type target
where source.typname = 'text' or target.typname = 'text'
    or exists (select from pg_cast where castsource = source.oid and casttarget = target.oid)
order by 2, 3, 1
