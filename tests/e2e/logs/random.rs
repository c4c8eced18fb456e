//! Random DML and DDL on columns of every type. After each run, the store equals a plain read.
//!
//! `TABLECAST_TEST_ROUNDS` is how many runs there are, and `TABLECAST_TEST_SEED` picks the changes.

use itertools::Itertools;
use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use super::{Following, Server};
use crate::kills::setting;

/// On each line a type, and after each ` | ` a value. `#` is a random number, and `~` a random float.
const POSTGRES: &str = include_str!("random/postgres.txt");
const MYSQL: &str = include_str!("random/mysql.txt");

struct Column {
    name: String,
    ty: &'static str,
    values: Vec<&'static str>,
}

struct Changer {
    server: Server,
    random: StdRng,
    /// The tables `keyed` and `bare` both have these, and an `id`.
    columns: Vec<Column>,
    made: usize,
}

impl Changer {
    /// A type may start with the only server or servers that have it, as `MariaDb:: uuid` does.
    fn types(&self) -> Vec<(&'static str, Vec<&'static str>)> {
        let lines = self.server.pick(POSTGRES, MYSQL).lines().filter_map(|line| {
            match line.split_once(":: ") {
                Some((servers, line)) => {
                    servers.split(' ').contains(&&*format!("{:?}", self.server)).then_some(line)
                }
                None => Some(line),
            }
        });
        lines
            .map(|line| line.split(" | "))
            .map(|mut it| (it.next().unwrap(), it.collect()))
            .collect()
    }

    fn column(&mut self, (ty, values): (&'static str, Vec<&'static str>)) -> Column {
        self.made += 1;
        Column { name: format!("c{}", self.made), ty, values }
    }

    fn value(&mut self, at: usize) -> String {
        let value = self.columns[at]
            .values
            .choose(&mut self.random)
            .filter(|_| self.random.random_ratio(9, 10));
        let float =
            self.random.random_range(-9.0..9.0) * 10_f64.powi(self.random.random_range(-20..20));
        let digits = self.random.random_range(0..17);
        let number = self.random.random_range(0..100).to_string();
        value.unwrap_or(&"null").replace('#', &number).replace('~', &format!("{float:.digits$e}"))
    }

    fn dml(&mut self) -> String {
        let (id, table) =
            (self.random.random_range(0..12), *["keyed", "bare"].choose(&mut self.random).unwrap());
        let (all, at) = (0..self.columns.len(), self.random.random_range(0..self.columns.len()));
        match self.random.random_range(0..8) {
            0 => format!("delete from {table} where id = {id}"),
            1 => format!(
                "delete from {table} where id = {id} + 1; update {table} set id = id + 1 where id = {id}"
            ),
            2 | 3 => format!(
                "update {table} set {} = {} where id % 3 = {id} % 3",
                self.columns[at].name.clone(),
                self.value(at)
            ),
            _ => {
                let (values, names) = (
                    all.map(|at| self.value(at)).join(", "),
                    self.columns.iter().map(|it| &it.name).join(", "),
                );
                format!(
                    "delete from keyed where id = {id}; insert into {table} (id, {names}) values ({id}, {values})"
                )
            }
        }
    }

    fn ddl(&mut self) -> String {
        let at = self.random.random_range(0..self.columns.len());
        let change = match self.random.random_range(0..4) {
            0 => return "truncate keyed".into(),
            1 => format!("drop column {}", self.columns.remove(at).name),
            2 => {
                let old = self.columns[at].name.clone();
                self.columns[at].name.push('x');
                format!("rename column {old} to {old}x")
            }
            _ => {
                let ty = self.types().choose(&mut self.random).unwrap().clone();
                let column = self.column(ty);
                let change = format!("add column {} {}", column.name, column.ty);
                self.columns.push(column);
                change
            }
        };
        format!("alter table keyed {change}; alter table bare {change}")
    }
}

fn the_store_equals_a_plain_read(server: Server) {
    let (rounds, seed) = (setting("TABLECAST_TEST_ROUNDS", 8), setting("TABLECAST_TEST_SEED", 1));
    let mut changer =
        Changer { server, random: StdRng::seed_from_u64(seed), columns: Vec::new(), made: 0 };
    changer.columns = changer.types().into_iter().map(|ty| changer.column(ty)).collect();
    let columns = changer.columns.iter().map(|it| format!("{} {}", it.name, it.ty)).join(", ");
    let types = "create type mood as enum ('sad', 'it''s ok'); create type pair as (a int, b text);
        create domain positive as int check (value > 0)";
    let it = Following::new(
        server,
        &format!(
            "{}; create table keyed (id int primary key, {columns}); create table bare (id int, {columns}); {}",
            server.pick(types, "do 1"),
            server.pick("alter table bare replica identity full", "do 1"),
        ),
    );
    it.sandbox
        .write("tablecast.toml", "[publisher.shop]\nsource = { url = \"${SOURCE}\", cdc = true }");
    it.says(0, "run");
    let mut session = it.source.connect();
    for round in 1..=rounds {
        let has_ddl = round % 4 == 0;
        for step in 0..30 {
            session.rows(&if has_ddl && step % 12 == 11 { changer.ddl() } else { changer.dml() });
        }
        let said = it.says(0, "run");
        // The table with no key can't fetch a value, so this also shows that each one was decoded.
        assert!(has_ddl || !said.contains("read again"), "round {round} of seed {seed}: {said}");
        it.says(0, "verify --source");
    }
}

on_every_server!(the_store_equals_a_plain_read);
