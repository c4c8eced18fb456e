-- Four tables with the same columns: `t` and `u` hold awkward values of ordinary size, `x` holds
-- extremes, on which much arithmetic fails, and `z` is empty.
--
-- Each column is written as the list of its values, and is NULL past the list's end. Values that
-- are equal but spelled differently (1.1 and 1.10, 1 day and 24 hours) are there on purpose.

create type mood as enum ('sad', 'ok', 'happy', 'Elated');

create temporary table ordinary as select
    id,
    (array[1, 1, 2, 2, 2, 3, null, 0, 1, 3, null, 2, 4, 1, 5, 5, 2, null, 1, -1])[id]::integer as k,
    (array[1, 2, -1, 0, 7, null, 12, 2, -7, 100, 3, 1, 10, 9, 2, -3, 0, null, 31, 12])[id]::smallint as i2,
    (array[10, -3, 0, 1, null, 7, 2, 1234, -100, 9, 10, 2, 65, 100, 1, null, 255, -3, 13, 7])[id]::integer as i4,
    (array[1, 3000000000, -5, null, 0, 2, 100, 9, 10, -2147483649, 2, 86400, 7, 1, 10, 3000000000, -1, 12, null, 100])[id]::bigint as i8,
    (array[1.1, 2, 2, -2.5, 0, 19.99, null, 0.01, 100, 1, 2.5, 0.5, -0.05, 1234.56, 1.1, 9, 10, 1.04, null, -1.5])[id]::numeric(10, 2) as d2,
    (array[0.000001, 1.1, -1.5, 2, null, 0.333333, 10, 0, 19.99, 2.5, 1.04, -0.5, 12345.678901, 1, 2, 0.1, null, 100, 1.1, 7])[id]::numeric(18, 6) as d6,
    (array[9, 10, 100, 1.1, 1.10, 1.04, null, -2.5, 0, 0.00, 2, 2.000, 0.000012345, -10, 1.100, 19.99, 0.5, null, 12345.678, 1])[id]::numeric as n,
    (array[1.1, 9, 10, null, -2.5, 0, 100, 0.12345678901234567891, 2, 1.1, -0.00000000000000000001, 1, 19.99, 0.5, 10, null, 2, -10, 1.04, 3])[id]::numeric(50, 20) as w,
    ('{1.5, 0.1, -0, 0, 2.5, null, -1.25, 100, 1.1, 2, 0.5, 1.5, 10, -3.5, 0.1, 9, null, 1, 0.25, 2}'::real[])[id] as f4,
    ('{0.1, 1e-20, 0.12345678901234568, -0, 0, 2.5, -2.5, null, 1.1, 100, 0.5, 2, 1234.5678, 1, 0.1, 3.5, -0.75, 10, 19.99, null}'::float8[])[id] as f8,
    ('{t, f, null, t, t, f, f, t, null, f, t, t, f, t, f, null, t, f, t, f}'::boolean[])[id] as bo,
    (array['abc', 'ABC', '', ' a b ', 'é', 'Straße', null, 'a%c_', 'a,b,,c', '日本語😀', 'ab', 'abc', 'it''s "x"\y', 'hello wORLD-2x', 'ab ', 'Z', E'a\nb', null, 'ok', '10'])[id]::text as s,
    (array['ab', 'abc', 'b', null, '', 'ab ', 'É', 'a', '10', '9', 'abc', 'B', ',', 'happy', 'ab', 'é', null, 'c', 'ABC', 'a'])[id]::varchar(10) as vc,
    (array['ab', 'abc', 'abcde', '', null, 'ab', ' a', 'é', 'AB', 'b', 'abc', 'a b', 'Z', 'a', 'ab', null, 'ok', '10', '', 'b'])[id]::char(5) as ch,
    (array['1', '-2', ' 42 ', '007', '+5', null, '0', '100', '9', '10', '1', '12', '-0', '3', '10', '2', null, '255', '7', '1'])[id]::text as digits,
    ('{sad, happy, ok, Elated, null, ok, sad, happy, happy, ok, Elated, sad, null, ok, happy, sad, ok, null, Elated, ok}'::mood[])[id] as en,
    ('{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11, 00000000-0000-0000-0000-000000000001, null,
       f47ac10b-58cc-4372-a567-0e02b2c3d479, 123e4567-e89b-12d3-a456-426614174000}'::uuid[])[id * 3 % 5 + 1] as uid,
    ('{2026-01-31, 2024-02-29, 2026-03-29, 1999-12-31, 2000-01-01, null, 1969-12-31, 2021-01-03, 2018-01-15, 2024-12-30,
       2026-01-31, 2026-03-01, 2023-02-28, 1970-01-01, 2024-02-29, 2026-10-25, null, 1900-03-01, 2026-01-01, 2025-08-31}'::date[])[id] as dt,
    ('{00:00, 12:00, 23:59:59.999999, 01:02:03.5, null, 12:00, 09:30, 18:45:59.5, 00:00:00.000001, 13:05,
       09:30, 23:00, 06:07:08, 00:30, 12:00, null, 11:59:59, 00:00, 17:00, 01:02:03.5}'::time[])[id] as tm,
    ('{12:00+02, 10:00+00, 11:00-05, null, 23:30:00.5+05:30, 00:00+00, 01:00+14}'::timetz[])[id % 7 + 1] as ttz,
    ('{2026-01-31 00:00, 2024-02-29 12:00, 2026-03-29 02:30, 1999-12-31 23:59:59.999999, null, 2026-10-25 02:30, 1969-12-31 23:59:59.5,
       2021-01-03 04:05:06.789, 2018-01-15 13:14:59.5, 2026-03-01 00:00, 2026-01-01 00:00, 2026-03-28 12:00, 2024-02-29 12:00, 2000-01-01 00:00,
       2026-01-31 00:00, null, 2026-03-08 02:30, 1900-03-01 06:00, 2025-08-31 18:30, 2024-12-30 00:00:01}'::timestamp[])[id] as ts,
    ('{2026-01-31 00:00Z, 2026-03-29 00:59:59Z, 2026-03-29 01:00Z, null, 2026-10-25 00:30Z, 2026-10-25 01:30Z, 2024-02-29 12:00Z,
       1969-12-31 23:59:59.5Z, 2025-12-31 23:30:00.123456Z, 2026-03-08 07:00Z, 2026-03-01 00:00Z, 2000-01-01 00:00Z, 2018-01-15 13:14:59.5+05:30,
       2026-01-31 01:00+01, 2024-02-29 12:00Z, 2026-11-01 05:30Z, null, 1950-06-15 12:00Z, 2026-01-01 00:00Z, 2021-01-03 23:00-08}'::timestamptz[])[id] as tz,
    ('{1 day, 24 hours, 1 month, 30 days, 25 hours, null, 0, -1 day, 1 year 2 months 3 days 04:05:06.5, 36 hours,
       1 month -1 day, 00:00:00.000001, -90 minutes, 7 days, 24 hours, 1 year, 360 days, null, -1 month, 1 day -01:00}'::interval[])[id] as iv,
    (array['{"a": 1, "b": "x"}', '{"b":2,"a":1.10}', '[1, 2, 3]', '{"a": {"b": [10, null, {"c": true}]}}', 'null', null, '"abc"', '1.50', '{"a": 1, "a": 2}', '[]',
           '{"a": null, "é": "\u00e9\n"}', '{ }', '[{"a": 1}, {"a": "2"}, [3]]', '{"a": [1, 2], "id": 12345678901234567890.123}', 'true', '["a", "b"]', null, '{"a": "x"}', '1e2', '[1,2,3]'])[id]::json as js,
    (array['{"a": 1, "b": "x"}', '{"b": "x", "a": 1.0}', '[1, 2, 3]', '{"a": {"b": [10, null, {"c": true}]}}', null, 'null', '"a"', '1.50', '{"aa": 1, "b": 2}', '[]',
           '{"a": null, "é": "é\n"}', '{}', '[{"a": 1}, {"a": "2"}, [3]]', '{"a": [1, 2], "id": 12345678901234567890.123}', 'false', '["a", "b"]', '1.5', null, '10', '[1, 2, 3]'])[id]::jsonb as jb,
    (array['{1,2,3}', '{}', '{10}', '{9}', null, '{1,NULL,3}', '{1,2}', '{3,2,1}', '{2,2}', '{-1,0}', '{1,2,3}', '{NULL}', '{1,10}', '{1,9}', '{}', null, '{7}', '{1,2}', '{0}', '{2,3}'])[id]::integer[] as ia,
    (array['{a,b}', '{abc}', '{}', '{"a b","c,d"}', '{a,NULL}', null, '{""}', '{"NULL"}', '{é,Z}', '{b,a}', '{a,b}', '{"q\"t","b\\s"}', '{a}', '{ab,abc,ab}', '{}', '{b}', null, '{a,b,c}', '{ABC}', '{a}'])[id]::text[] as sa,
    (array['\x616263', '\x', '\x00', '\xff00', null, '\x61', '\xdeadbeef', '\x5c27'])[id % 8 + 1]::bytea as bin
from generate_series(1, 20) as id;

create table t as select * from ordinary where id <= 14;
create table u as select * from ordinary where id >= 11;
create table z as select * from ordinary where false;

create table x as select
    id,
    (array[1, 1, 2, 2, null, 3, 3])[id]::integer as k,
    (array[32767, -32768, 32767, 182, 0, -1])[id]::smallint as i2,
    (array[2147483647, -2147483648, 2147483646, 46341, 16777217, -1])[id]::integer as i4,
    (array[9223372036854775807, -9223372036854775808, 9223372036854775806, 9007199254740993, 9007199254740992, -1])[id]::bigint as i8,
    (array[99999999.99, -99999999.99, 99999999.99, 0.01, 0, -0.01])[id]::numeric(10, 2) as d2,
    (array[999999999999.999999, -999999999999.999999, 0.000001, 999999999999.5, 0, -0.000001])[id]::numeric(18, 6) as d6,
    ('{NaN, Infinity, -Infinity, 123456789012345678901234567890123456789012.5, 1e-40, 9007199254740993, NaN}'::numeric[])[id] as n,
    ('{999999999999999999999999999999.99999999999999999999, -999999999999999999999999999999.99999999999999999999,
       1e-20, NaN, 9223372036854775808, 0}'::numeric[])[id]::numeric(50, 20) as w,
    ('{NaN, Infinity, -Infinity, 3.4028235e38, 1e-45, 16777216, -0}'::real[])[id] as f4,
    ('{NaN, Infinity, -Infinity, 1.7976931348623157e308, 5e-324, 1e16, 9007199254740992}'::float8[])[id] as f8,
    ('{t, t, f, null, f, t}'::boolean[])[id] as bo,
    (array['İıǅß', 'ΟΔΟΣ ς', E'e\u0301', E'\t a\u00a0', repeat('ab', 150), '\', 'ﬁ𝒳'])[id]::text as s,
    (array['abcdefghij', '😀😀😀😀😀😀😀😀😀😀', ' ', 'NULL', '''', '_'])[id]::varchar(10) as vc,
    (array['日本語日本', '     ', E'a\t', 'a', E'a\n', '_'])[id]::char(5) as ch,
    (array['2147483647', '-2147483648', '0000000000000000000001', '32768', '-1', '0'])[id]::text as digits,
    ('{Elated, sad, Elated, ok, null, happy}'::mood[])[id] as en,
    ('{ffffffff-ffff-ffff-ffff-ffffffffffff, 00000000-0000-0000-0000-000000000000, 80000000-0000-0000-0000-000000000000}'::uuid[])[id] as uid,
    ('{9999-12-31, 0001-01-01, infinity, -infinity, 2262-04-12, 1582-10-10, 0044-03-15 BC}'::date[])[id] as dt,
    ('{24:00, 00:00, 23:59:59.999999, 12:00:00.000001}'::time[])[id] as tm,
    ('{24:00-15:59, 00:00+15:59, 12:00+00:00:01}'::timetz[])[id] as ttz,
    ('{9999-12-31 23:59:59.999999, 0001-01-01 00:00, infinity, -infinity, 2262-04-12 00:00, 1677-09-20 00:00, 0044-03-15 12:00 BC}'::timestamp[])[id] as ts,
    ('{9999-12-31 23:59:59.999999Z, 0001-01-01 00:00Z, infinity, -infinity, 2262-04-12 00:00Z, 1883-11-18 12:00Z, 2100-07-01 12:00Z}'::timestamptz[])[id] as tz,
    ('{10000 years, -10000 years, 3000000 hours, 1000000 days, -00:00:00.000001, 1 month -30 days, -1 year +1 day -00:00:01}'::interval[])[id] as iv,
    (array['1e400', '-0.0', '"\ud83d\ude00"', '[[[[[[1]]]]]]', '{"": {"": 0}}', E' [ 1 ,\n2 ] ', '{"a": 0.1234567890123456789012345678901234567890}'])[id]::json as js,
    (array['1e40', '-0.0', '"\ud83d\ude00"', '[[[[[[1]]]]]]', '{"": {"": 0}}', '[1, 1.0, "1"]', '{"a": 0.1234567890123456789012345678901234567890}'])[id]::jsonb as jb,
    (array['{2147483647,-2147483648}', '{NULL,NULL}', '{}', '{0}', '{2147483647}'])[id]::integer[] as ia,
    (array['{"{","}"}', '{" "}', '{NULL,"null"}', '{😀}', '{}'])[id]::text[] as sa,
    (array['\xffffffffffffffffff', '\x0000', '\x80', '\xc328', '\x'])[id]::bytea as bin
from generate_series(1, 8) as id;

analyze;
