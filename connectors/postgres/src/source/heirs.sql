-- For each table in $1, by its place there: its heirs that are in $1 too, and all of their heirs.
-- A partition isn't an heir.
with recursive wanted as (
    select pg_catalog.to_regclass(name)::oid as id, place
    from unnest($1::text[]) with ordinality as wanted (name, place)
), heir as (
    select w.place, w.id, false as is_apart
    from wanted w
    join pg_catalog.pg_class c on c.oid = w.id and c.relkind = 'r' and c.relhassubclass
    union
    select h.place, i.inhrelid, h.is_apart or i.inhrelid in (select id from wanted)
    from heir h
    join pg_catalog.pg_inherits i on i.inhparent = h.id
)
select distinct place, id::int8 from heir where is_apart
