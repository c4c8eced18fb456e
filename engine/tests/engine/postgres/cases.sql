-- Queries that must give Postgres's answer, one a line, over the tables of tables.sql.
-- One that ends with `order by` is compared in order, so it must leave no ties.

-- Columns that only pass through
select * from t
select * from u
select * from x
select * from z

-- Intervals
select timestamp '2026-03-01' - timestamp '2026-01-01' > interval '30 days' as v
select id from t where now() - tz > interval '3650 days'
select interval '25 hours' > interval '1 day' as v
select max(iv) as v from t where id <= 3
select iv, count(*) as c from t group by iv

-- Numbers that are stored as text
select max(n) as hi, min(n) as lo, sum(n) as total from t
select id, n from t order by n, id
select id from t where n > 1.0
select n, count(*) as c from t group by n
select a.id as l, b.id as r from t a join u b on a.n = b.n

-- Enums, uuids and padded text
select id, en from t order by en, id
select id from t where uid = 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'
select id from t where ch = 'ab'

-- Floats beside exact literals
select id from t where f8 > 0.0
select id, coalesce(f8, 0.0) as v from t
select id, f8 > 0.5 as v from x

-- Quotients
select round(2 / 3.0, 4) as a, 1 / 30000.0 as b, round(1 / 19.99, 6) as c
select avg(d2) as v from t where id <= 3

-- Dates
select id, to_char(dt, 'YYYY-MM') as v from t
select to_date('03/04/2026', 'DD/MM/YYYY') as v
select date '2026-01-31' + interval '36 hours' as v
select id, extract(second from ts) as v from t
select extract(hour from timestamp '2026-03-28 12:00' - timestamp '2026-01-01') as v
select id from t where ts < timestamp '9999-12-31'

-- Patterns, rows and NULLs
select 'abc' similar to 'a%' as v
select id, (id, k) in ((7, null)) as v from t
select id from t where id = 1 or k not in (select k from u)

-- JSON
select id, jb -> 'a' as a, js ->> 'b' as b, jb #>> '{a,b,0}' as c from t
select id from t where jb @> '{"a": 1}' or jb ? 'id'

-- Positions and names in `order by`, `distinct on` and grouping sets
select distinct on (1) k as v from t
select distinct on (1) k, id from t order by 1, 2 desc
select id from t order by (1) desc
select k, bo, count(*) as c from t group by rollup (1, 2)
select -id as id from t order by id + 0
select -id as id from t order by t.id
select k, sum(id) as id from t group by k order by sum(id), k
select k, coalesce(sum(id), 0) from t group by k order by 2, 1
select k::text, sum(id) from t group by k order by 1, 2
select k, count(*) from t group by k order by count desc, k
select v::text from (select id * 5 as v from t) s order by v
select *, -id as k2 from (select id, id as j from t) s order by 3 limit 4
select (select count(*) from u where id = 12) as c, "ID" from (select 2 as "ID") s

-- The order of a subquery
select string_agg(id::text, ',') as v from (select id from t order by id desc) s
select k, array_agg(id) as v from (select k, id from t order by k, n desc, id) s group by k
select jsonb_agg(id) as v from (select id from t order by uid, id limit 9) s where id > 2
select id, row_number() over () as r, lag(id) over () as l from (select id from t order by id desc) s
with s as (select * from u order by id desc) select id, (select s.id from s where s.k = t.k limit 1) as v from t
with s as (select * from u order by id desc) select id, (select array_agg(s.id) from s where s.k < t.k) as v from t
select t.id, s.id as b, s.r from t, lateral (select id, row_number() over () as r from (select id from u where u.k = t.k order by id desc) o) s

-- What is random is so once
with s as (select g from generate_series(1, 1000) g order by random() limit 10) select count(*) as v from s a join s b using (g)
with s as materialized (select g from generate_series(1, 500) g where random() < 0.5) select count(*) as v from (select g from s except select g from s) e
with s as (select gen_random_uuid() as key from t), r as (select * from s) select count(*) as v from r a join r b using (key) join s using (key)
select count(*) between 300 and 700 as v from generate_series(1, 1000) g where floor(random() * 28) in (select id - 1 from t)
select count(distinct g) as v from (select floor(random() * 10)::numeric as g from generate_series(1, 1000) group by 1) s
select count(*) as v from generate_series(1, 1000) where nullif(floor(random() * 2), 1) = 1
select count(*) as v from (select v from (select random() as v from generate_series(1, 1000) group by 1) a where v < 0.5) b where v >= 0.5
select count(*) as v from (select r, lag(r) over () as l from (select random() as r from generate_series(1, 100) order by 1) a) b where l > r
select count(*) as v from (select nullif(floor(random() * 2), 1) as n, sum(random()) over () as s from generate_series(1, 1000)) a where n = 1

-- Guards
select k, sum(10 / (id - 3)) filter (where id <> 3) as v from t group by k
select id, id <> 3 and (id < 0 or 10 / (id - 3) > 1) as v from t

-- Functions that give rows, by their alias
with days as (select d from generate_series(date '2026-01-01', date '2026-01-03', interval '1 day') d) select d, timezone('America/New_York', d) as l from days
select timezone('Europe/Berlin', g) as v from generate_series(timestamptz '2026-01-01', timestamptz '2026-01-02', interval '1 day') g
select i, j from generate_series(1, 3) i, generate_series(1, i) j
select e.key, e.value from jsonb_array_elements('[{"a": 1}, {"b": 2}]') i, jsonb_each(i) e

-- Types
with recursive r (n, b) as (select 1, 0.0 union all select n + 1, b + 5 from r where n < 5) select * from r
select to_char(date '2026-01-01', 'YYYY "%"') as a, to_char(date '2026-01-01', 'YYYY "%d"') as b
select a.id as l, b.id as r from t a right join u b on a.k = b.k where case when a.bo then b.bo end
select a.id as l, b.id as r from t a right join u b on a.k = b.k where a.bo is true and b.bo or a.bo is null and b.id = 14
select a.i8 as v from x a except select (a.f4 - a.k) from u a
select id, ((tz - iv) + (iv * 2.5))::timestamp as v from u
select id, ch not in ('abc'::text, 'ab '::text, ''::char(5), ''::char(5)) as v, ch in ('ab '::text, ' '::text) as w from t
select id, stddev_pop(f4) as s, var_pop(f4) as v, covar_pop(f4, id) as c from x where id <= 3 group by id
select s.v as v from (values ((round(3) * array_length(array['é', ''], 1))), (9007199254740993), (null)) s (v)
select id, nullif(ch, '10'::text) as v, quote_literal(ch) as q from t
select id, n not in (1.1::real, 0.5::real, 1.0, 0.12345678901234567891) as v from u
select id, case vc when ch then 1 when s then 2 end as v from t
select id, (id, k) not in (select id, k from u) as v from t
select id, jb#-'{a}' as v from t where jsonb_typeof(jb) = 'object'
