//! What a statement in the log may have done. Where its first words don't tell, it may be anything.

use itertools::Itertools;

use super::tokens::{is_separator, tokens};

/// What these start changes no row, and no column.
const HARMLESS: [&str; 9] = [
    "begin",
    "savepoint",
    "release",
    "grant",
    "revoke",
    "flush",
    "optimize",
    "install",
    "uninstall",
];

/// What is created with a query or a body that doesn't run yet.
const PROGRAMS: [&str; 6] = ["view", "trigger", "procedure", "function", "event", "package"];

#[derive(Debug, PartialEq)]
pub(super) enum Statement {
    Harmless,
    Commit,
    /// All or part of the transaction so far is undone. That is only logged where some of it can't be.
    Rollback,
    /// These three have the XA transaction's id.
    XaEnd(String),
    XaCommit(String),
    XaRollback(String),
    /// It makes something new.
    Create,
    /// It changes or removes what it names.
    Alter(Mentions),
    /// It changes rows, maybe through triggers and functions, which the log doesn't have.
    Write,
}

/// The names in a statement.
#[derive(Debug, PartialEq)]
pub(super) struct Mentions {
    /// Both in lower case.
    schema: String,
    text: String,
    is_of_schema: bool,
}

impl Statement {
    /// `schema` is the session's current one.
    pub fn parse(schema: &str, text: &str) -> Self {
        let text = text.to_lowercase();
        let keywords = || tokens(&text).filter_map(|token| token.word());
        let first = keywords().take(4).collect_vec();
        let id = || text.find("x'").map_or("", |start| text[start..].trim_end()).to_owned();
        // In the row format, the server logs `create table … select` without its query.
        let mut head = keywords().take_while(|word| !PROGRAMS.contains(word));
        let alter = |is_of_schema| {
            Self::Alter(Mentions {
                schema: schema.to_lowercase(),
                text: text.clone(),
                is_of_schema,
            })
        };
        match first.as_slice() {
            ["commit", ..] => Self::Commit,
            ["rollback", ..] => Self::Rollback,
            ["xa", "end", ..] => Self::XaEnd(id()),
            ["xa", "commit", ..] => Self::XaCommit(id()),
            ["xa", "rollback", ..] => Self::XaRollback(id()),
            ["xa", ..] | ["set", "password" | "default", ..] => Self::Harmless,
            // Before any other statement, MariaDB's `analyze` runs it.
            ["analyze", "table" | "tables", ..] => Self::Harmless,
            [word, ..] if HARMLESS.contains(word) => Self::Harmless,
            ["create" | "alter" | "drop" | "rename", "user" | "role" | "temporary", ..] => {
                Self::Harmless
            }
            ["create", ..] if head.contains(&"select") => Self::Write,
            ["create", "or", "replace", word] if *word == "table" || is_schema(word) => {
                alter(is_schema(word))
            }
            ["create", ..] => Self::Create,
            ["drop", word, ..] => alter(is_schema(word)),
            ["alter" | "rename" | "truncate" | "repair", ..] => alter(false),
            _ => Self::Write,
        }
    }
}

impl Mentions {
    /// Whether it may name this table.
    pub fn may_name(&self, schema: &str, table: &str) -> bool {
        let (schema, table) = (schema.to_lowercase(), table.to_lowercase());
        match self.is_of_schema {
            true => self.has(&schema),
            false => self.has(&table) && (self.schema == schema || self.has(&schema)),
        }
    }

    /// A name with other characters may be quoted, or written in another character set.
    fn has(&self, name: &str) -> bool {
        let plain = words(name).filter(|word| word.is_ascii());
        plain.into_iter().all(|wanted| words(&self.text).any(|word| word == wanted))
    }
}

fn is_schema(word: &str) -> bool {
    matches!(word, "database" | "schema")
}

/// Those within quotes and comments too.
fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(is_separator).filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_known_to_be_harmless_is() {
        for (text, meant) in [
            ("/* app */ -- x\n BEGIN", Statement::Harmless),
            ("/* begin */ update t set a = 1", Statement::Write),
            ("/*!80000 DELETE */ from t", Statement::Write),
            ("SELECT `shop`.`f`()", Statement::Write),
            ("SET STATEMENT max_statement_time=1 FOR truncate t", Statement::Write),
            ("create table u as select f()", Statement::Write),
            ("create or replace view v as select 1", Statement::Create),
            ("create table u (c enum('select'), `select` int)", Statement::Create),
            ("analyze update t set a = 1", Statement::Write),
            ("XA COMMIT X'61',X'',1", Statement::XaCommit("x'61',x'',1".into())),
        ] {
            assert_eq!(Statement::parse("shop", text), meant, "{text}");
        }
    }

    #[test]
    fn a_table_is_named_only_within_its_schema() {
        for (schema, text, table, is_named) in [
            ("shop", "TRUNCATE `Orders`", "orders", true),
            ("other", "truncate orders", "orders", false),
            ("other", "rename table a to shop.orders", "orders", true),
            ("shop", "drop table orders_old", "orders", false),
            ("", "drop /* reset */ database shop", "orders", true),
            ("shop", "rename /* user asked */ table a to orders", "orders", true),
            ("shop", "create /* x */ or replace table orders (a int)", "orders", true),
            ("shop", "alter table `a``b` add c int", "a`b", true),
            ("shop", "truncate caf\u{FFFD}", "café", true),
        ] {
            let Statement::Alter(mentions) = Statement::parse(schema, text) else {
                panic!("{text}")
            };
            assert_eq!(mentions.may_name("shop", table), is_named, "{text}");
        }
    }
}
