//! Random queries that are well typed, from the rules in this folder's text files.
//!
//! A rule is `[name]` and its alternatives, one a line or parted by `; `. An indented line goes on
//! from the one before, and `3* ` makes an alternative three times as likely. An alternative is SQL
//! with holes in backticks:
//!
//! | hole | what it becomes |
//! |---|---|
//! | `name` | an alternative of that rule. If there is no rule `a.b`, the rule `a` serves |
//! | `int` | an expression of that type, which is any that has a rule `column.int` |
//! | `column.int` | such a column of a table in scope, or else a literal |
//! | `T=name` | nothing, but from here on `T` in a hole stands for what `name` became |
//! | `nothing` | nothing, for a clause that may be left out |
//! | `$T` | what `T` stands for |
//! | `name@a,s.v:int` | `name`, which may use the columns of the table `a` and must use `s.v` |
//!
//! So ``` `T=type`coalesce(`T@a`, `literal.T`) ``` may become `coalesce((a.i4 + 1), 0)`.

use std::collections::HashMap;

const FILES: [&str; 4] = [
    include_str!("leaves.txt"),
    include_str!("operations.txt"),
    include_str!("aggregates.txt"),
    include_str!("queries.txt"),
];

/// How often a hole is filled anew, in the hope that it uses the column that it must.
const ATTEMPTS: usize = 200;

/// Each rule's alternatives, as often as their weights say.
pub struct Grammar(HashMap<String, Vec<String>>);

/// What a hole inherits from the alternative that it is in.
#[derive(Clone, Default)]
struct Scope {
    tables: Vec<String>,
    /// Columns of subqueries, with their types.
    columns: Vec<(String, String)>,
    variables: HashMap<String, String>,
    /// How many more operations may be nested.
    depth: usize,
}

impl Scope {
    /// `text` with each variable replaced by what it stands for.
    fn resolve(&self, text: &str) -> String {
        let letter = |c: char| self.variables.get(&c.to_string()).cloned().unwrap_or(c.into());
        text.chars().map(letter).collect()
    }
}

/// SplitMix64. Unlike a library's, its numbers for a seed will never change.
struct Random(u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    fn pick<'a, T>(&mut self, all: &'a [T]) -> &'a T {
        &all[(self.next() % all.len() as u64) as usize]
    }
}

impl Grammar {
    pub fn read() -> Self {
        let (mut rules, mut name) = (HashMap::<_, Vec<_>>::new(), "");
        let text = FILES.concat().replace("\n    ", " ");
        for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            if let Some(heading) = line.strip_prefix('[') {
                name = heading.trim_end_matches(']');
                continue;
            }
            for alternative in line.split("; ") {
                let weighted = alternative.split_once("* ");
                let weighted = weighted.and_then(|(weight, sql)| Some((weight.parse().ok()?, sql)));
                let (weight, sql) = weighted.unwrap_or((1, alternative));
                rules.entry(name.into()).or_default().extend(vec![sql.to_owned(); weight]);
            }
        }
        Self(rules)
    }

    /// The query of this number, which depends on nothing but the seed.
    pub fn query(&self, seed: u64, number: u64) -> String {
        let mut random = Random(Random(Random(seed).next() ^ number).next());
        let scope = Scope { depth: *random.pick(&[0, 1, 1, 1, 2]), ..Scope::default() };
        self.expand("query", &scope, &mut random).replace(" )", ")")
    }

    fn expand(&self, name: &str, scope: &Scope, random: &mut Random) -> String {
        if name == "nothing" {
            return String::new();
        }
        if let Some(ty) = name.strip_prefix("column.") {
            return self.column(ty, scope, random);
        }
        let mut scope = scope.clone();
        if self.0.contains_key(&format!("column.{name}")) {
            let rule = if scope.depth == 0 { "leaf" } else { "expression" };
            scope.depth = scope.depth.saturating_sub(1);
            scope.variables.insert("T".into(), name.into());
            return self.expand(rule, &scope, random);
        }
        let rule = self.0.get(name).or_else(|| self.0.get(name.split_once('.')?.0));
        let alternative = random.pick(rule.unwrap_or_else(|| panic!("there is no rule `{name}`")));
        let mut sql = String::new();
        for (index, part) in alternative.split('`').enumerate() {
            if index % 2 == 0 {
                sql.push_str(part);
            } else if let Some((variable, hole)) = part.split_once('=') {
                let value = self.fill(hole, &scope, random);
                scope.variables.insert(variable.into(), value);
            } else {
                match self.fill(part, &scope, random).as_str() {
                    "" if sql.ends_with(' ') => drop(sql.pop()),
                    filling => sql.push_str(filling),
                }
            }
        }
        sql.trim_start().replace("( ", "(")
    }

    fn fill(&self, hole: &str, scope: &Scope, random: &mut Random) -> String {
        if let Some(variable) = hole.strip_prefix('$') {
            return scope.variables[variable].clone();
        }
        let hole = scope.resolve(hole);
        let Some((name, visible)) = hole.split_once('@') else {
            return self.expand(&hole, scope, random);
        };
        let mut scope = Scope { tables: Vec::new(), columns: Vec::new(), ..scope.clone() };
        for entry in visible.split_terminator(',') {
            match entry.split_once(':') {
                Some((column, ty)) => scope.columns.push((column.into(), ty.into())),
                None => scope.tables.push(entry.into()),
            }
        }
        let uses_columns = |sql: &String| scope.columns.iter().all(|(it, _)| sql.contains(it));
        let found = (0..ATTEMPTS).map(|_| self.expand(name, &scope, random)).find(uses_columns);
        found.unwrap_or_else(|| self.expand(name, &scope, random))
    }

    fn column(&self, ty: &str, scope: &Scope, random: &mut Random) -> String {
        let name = random.pick(&self.0[&format!("column.{ty}")]);
        let of_tables = scope.tables.iter().map(|table| format!("{table}.{name}"));
        let of_subqueries = scope.columns.iter().filter(|it| it.1 == ty).map(|it| it.0.clone());
        match &of_tables.chain(of_subqueries).collect::<Vec<_>>()[..] {
            [] => self.expand(&format!("literal.{ty}"), scope, random),
            columns => random.pick(columns).clone(),
        }
    }
}
