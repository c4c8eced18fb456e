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
