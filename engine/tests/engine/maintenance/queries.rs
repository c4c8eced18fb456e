//! Random queries, nested from the shapes that can be incremental.
//!
//! Every relation has the columns `id`, `k`, `g` and `v`, and its `id` is text that no other row has.
//! So any can stand for `$` in any other, and be keyed.

use rand::{Rng, seq::IndexedRandom};

const LEAVES: &[&str] = &[
    "select id::text as id, k, g, v from a",
    "select id::text as id, k, g, v from b",
    "select id::text as id, k, g, #number as v from #table",
    "select id::text as id, k, g, #number as v from #table",
    "select id::text as id, id % 6 as k, g, v from #table where #test",
    "select concat(k, '/', row_number() over (partition by k order by g)) as id, k, g, v from bag",
    "select concat(k, '/', g is null, g) as id, k, g, sum(v) as v from bag group by k, g",
    "select x.id || '+' || y.id as id, x.k, y.g, x.v from #table x join #table y on x.w = y.w",
    "select * from (values ('p', 1, 'x', 1.5), ('q', null, 'y', 2.0)) as t(id, k, g, v)",
];

const SHAPES: &[&str] = &[
    "select * from $ t where #test",
    "select id, (k + 1) % 6 as k, upper(g) as g, v * 2 as v from $ t",
    "select id, length(g) as k, k::text as g, coalesce(v, 0) as v from $ t",
    "with t as $ select concat(x.id, '&', y.id) as id, x.k, y.g, y.v from t x #join t y on #on",
    "select concat('(', x.id, '&', y.id, ')') as id, #side.k, #side.g, #side.v from $ x #join $ y on #on",
    "select concat('(', x.id, '&', y.id, ')') as id, #side.k, #side.g, #side.v from $ x #join $ y on #on",
    "select concat('(', x.id, '&', y.id, ')') as id, k, #side.g, #side.v from $ x #join $ y using (k)",
    "select * from $ x where #not exists (select from $ y where #on)",
    "select * from $ x where k #not in (select k from $ y)",
    "select * from $ x where #test or exists (select from $ y where #on)",
    "select id, k, g, (select #sum from $ y where y.k = x.k) as v from $ x",
    "select 'l' || id as id, k, g, v from $ x union all select 'r' || id, k, g, v from $ y",
    "select concat(k, '/', g is null, g) as id, k, g, 1 as v \
     from (select k, g from $ x #set select k, g from $ y) t",
    "select id || '#' || n as id, k, g, v from $ t, unnest(array[k, 7, k + 8]) as u(n) where n >= 0",
    "select id || '#' || part as id, k, part as g, v \
     from (select id, k, v, unnest(string_to_array(g, ':')) as part from $ t) u",
    "select concat(k) as id, k, #text as g, #sum as v from $ t group by k",
    "select concat(k) as id, k, #text as g, #sum as v from $ t group by k having #having",
    "select concat(g is null, g) as id, #count as k, g, #sum as v from $ t group by g",
    "select concat(k % 2, '/', g is null, g) as id, #count as k, g, #sum as v from $ t group by k % 2, g",
    "select concat(v) as id, #count as k, #text as g, v from $ t group by v",
    "select 'all' as id, #count as k, #text as g, #sum as v from $ t",
    "select concat(k, '/', g is null, g) as id, k, g, 1 as v from (select distinct k, g from $ t) u",
    "select distinct on (k) id, k, g, v from $ t order by k, v desc",
    "select id, k, g, v from (select *, #rank over (partition by #by order by v desc) as n from $ t) u \
     where n <= 1",
    "select id, k, g, #window as v from $ t",
    "select id, (#rank over (partition by g order by k))::int as k, g, #window as v from $ t",
    "select * from $ t order by v",
    "select id, (k in (select k from $ y where #test))::int as k, g, v from $ x",
    "select * from $ x where k < (select max(k) from $ y)",
    "select concat(k) as id, k, 'g' as g, count(*) as v \
     from (select k from $ x #all all select k::int from $ y) t group by k",
    "select id, k, g, (#rank over (partition by k order by g) * s)::int as v \
     from $ t join (select k, sum(f) as s from #table group by k) u using (k)",
];

/// What may end the query of a table with no key, which is written whole from its groups.
const REPORTS: &[&str] = &[
    "select g, #sum as v, #count as n from $ t group by g order by g",
    "select k, sum(f) as f, avg(f) as mean, max(f) as most, stddev(v) as spread from #table group by k",
    "select k, count(*) as n, rank() over (order by count(*)) as place from $ t group by k",
    "select k, #sum as v from $ t group by k order by k limit 3",
    "select k, count(*) - (select count(*) from $ u) as rest from $ t group by k",
    "select sum(make_interval(days => k::int)) as span, array_agg(id order by v) as ids from $ t",
    "select distinct g, v from $ t",
    "select k, count(*) as n from $ t group by k order by n desc limit 2",
    "select k, row_number() over (order by count(*)) as place from $ t group by k",
    "select make_interval(days => k::int) as span, sum(distinct v), min(k + 1), max(k + 1) from $ t group by 1",
];

/// What each `#name` may stand for.
const WORDS: &[(&str, &[&str])] = &[
    ("table", &["a", "a", "b", "b", "log", "ring"]),
    ("number", &["v", "w", "k", "id"]),
    ("test", &["k > 1", "g <> 'x'", "v > 0", "k is null or k < 4", "g is not null"]),
    ("join", &["join", "join", "left join", "left join", "right join", "full join"]),
    ("all", &["intersect", "except"]),
    ("side", &["x", "y"]),
    ("not", &["", "not"]),
    ("set", &["union", "intersect", "except"]),
    (
        "count",
        &["count(*)", "count(v)", "count(distinct k)", "min(k)", "count(*) filter (where k > 2)"],
    ),
    ("text", &["min(g)", "max(g)", "'g'", "string_agg(g, '' order by k)", "bool_or(k > 3)::text"]),
    (
        "sum",
        &["sum(v)", "sum(v)", "sum(k)", "round(avg(v), 2)", "max(v)", "min(v)", "sum(distinct k)"],
    ),
    ("having", &["count(*) > 1", "sum(v) > 0", "max(k) < 4"]),
    ("rank", &["row_number()", "row_number()", "rank()", "dense_rank()"]),
    ("by", &["k", "g", "k, g", "k % 2"]),
    (
        "on",
        &[
            "x.k = y.k",
            "x.k = y.k",
            "x.k = y.k and x.g = y.g",
            "x.g = y.g and x.v < y.v",
            "x.k + 1 = y.k",
            "x.k is not distinct from y.k",
            "x.id = y.id",
        ],
    ),
    (
        "window",
        &[
            "sum(v) over (partition by #by)",
            "sum(v) over (partition by #by order by k)",
            "count(*) over (partition by #by order by g rows 1 preceding)",
            "lag(v) over (partition by #by order by g)",
            "first_value(v) over (partition by #by order by k desc)",
        ],
    ),
];

/// A query with a unique `id`, which may read `earlier`, the table of another such.
pub fn keyed(earlier: Option<&str>, random: &mut impl Rng) -> String {
    let depth = *[0, 1, 1, 2].choose(random).unwrap();
    fill(SHAPES.choose(random).unwrap(), depth, earlier, random)
}

pub fn report(earlier: &str, random: &mut impl Rng) -> String {
    let depth = *[0, 1].choose(random).unwrap();
    fill(REPORTS.choose(random).unwrap(), depth, Some(earlier), random)
}

fn fill(shape: &str, depth: usize, earlier: Option<&str>, random: &mut impl Rng) -> String {
    let mut sql = shape.to_owned();
    let next = |sql: &str| WORDS.iter().find(|(name, _)| sql.contains(&format!("#{name}")));
    while let Some((name, words)) = next(&sql) {
        sql = sql.replacen(&format!("#{name}"), words.choose(random).unwrap(), 1);
    }
    while sql.contains('$') {
        let inner = match [depth, depth, 0].choose(random).unwrap().checked_sub(1) {
            Some(depth) => fill(SHAPES.choose(random).unwrap(), depth, earlier, random),
            None => match earlier.filter(|_| *[true, false].choose(random).unwrap()) {
                Some(table) => format!("select * from {table}"),
                None => fill(LEAVES.choose(random).unwrap(), 0, None, random),
            },
        };
        sql = sql.replacen('$', &format!("({inner})"), 1);
    }
    sql
}
