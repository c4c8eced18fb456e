//! The foreign keys whose actions change rows with no word in the log.
//!
//! InnoDB applies them below the layer that logs, in MariaDB and in MySQL before 9.6. So a change
//! to a parent has its children read again, and theirs in turn.

use std::collections::HashSet;

use itertools::Itertools;
use tablecast_sql::{Identifier, TableName};

use super::tokens::{Token, tokens};

/// What happens to some rows of a table.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Effect {
    Delete,
    /// Of these columns.
    Update(Vec<String>),
}

/// A foreign key that acts on its own table.
#[derive(Debug)]
pub(super) struct Cascade {
    pub parent: TableName,
    pub parent_columns: Vec<String>,
    child: TableName,
    on_delete: Option<Effect>,
    on_update: Option<Effect>,
}

impl Cascade {
    /// Those in a table's `show create table`. MariaDB's catalog hides them from a user who may
    /// only read.
    pub fn all_in(child: &TableName, definition: &str) -> Vec<Self> {
        let tokens = tokens(definition).collect_vec();
        let starts =
            tokens.windows(2).positions(|it| it == [Token::Word("FOREIGN"), Token::Word("KEY")]);
        starts.filter_map(|start| Self::parse(child, &tokens[start + 2..])).collect()
    }

    /// From `(a, b) REFERENCES shop.parent (a, b) ON DELETE CASCADE`.
    fn parse(child: &TableName, tokens: &[Token<'_>]) -> Option<Self> {
        let mut rest = tokens;
        let mut names_until = |end: char| {
            let names = rest.split_off(..=rest.iter().position(|it| *it == Token::Sign(end))?)?;
            Some(names.iter().filter_map(Token::name).map(String::from).collect_vec())
        };
        let (columns, parent, parent_columns) =
            (names_until(')')?, names_until('(')?, names_until(')')?);
        let words = rest.iter().map_while(Token::word);
        let actions = words.format(" ").to_string();
        let acts = |event: &str, action: &str| actions.contains(&format!("ON {event} {action}"));
        let (update, name) = (Effect::Update(columns), parent.last()?);
        let schema = parent.iter().rev().nth(1).map(Identifier::new).or(child.schema.clone());
        let on_delete = acts("DELETE", "SET").then(|| update.clone());
        let on_delete = acts("DELETE", "CASCADE").then_some(Effect::Delete).or(on_delete);
        let on_update = (acts("UPDATE", "CASCADE") || acts("UPDATE", "SET")).then_some(update);
        let (parent, child) = (TableName { schema, name: Identifier::new(name) }, child.clone());
        (on_delete.is_some() || on_update.is_some()).then_some(Self {
            parent,
            parent_columns,
            child,
            on_delete,
            on_update,
        })
    }
}

/// The tables whose rows may change when this happens to some of `table`'s.
pub(super) fn reach<'a>(
    cascades: &'a [Cascade],
    table: &TableName,
    effect: &Effect,
) -> HashSet<&'a TableName> {
    let (mut seen, mut waiting) = (HashSet::new(), vec![(table, effect)]);
    while let Some((table, effect)) = waiting.pop() {
        for cascade in cascades.iter().filter(|it| it.parent == *table) {
            let is_referenced = |name: &String| {
                cascade.parent_columns.iter().any(|it| it.eq_ignore_ascii_case(name))
            };
            let next = match effect {
                Effect::Delete => cascade.on_delete.as_ref(),
                Effect::Update(columns) => {
                    cascade.on_update.as_ref().filter(|_| columns.iter().any(is_referenced))
                }
            };
            if let Some(next) = next.filter(|&next| seen.insert((&cascade.child, next))) {
                waiting.push((&cascade.child, next));
            }
        }
    }
    seen.into_iter().map(|(table, _)| table).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_action_goes_on_only_where_its_own_effect_is_acted_on() {
        let table = |name| TableName::new(Some("s"), name);
        let all = [
            (
                "b",
                "`x` int COMMENT 'it''s no FOREIGN KEY', CONSTRAINT `k` FOREIGN KEY (`a`) REFERENCES `s`.`a` (`id`) ON DELETE SET NULL)",
            ),
            ("c", "FOREIGN KEY (`b`) REFERENCES `b` (`id`) ON DELETE CASCADE ON UPDATE CASCADE,"),
            (
                "d",
                "FOREIGN KEY (`a`) REFERENCES `b` (`a`) ON UPDATE CASCADE, FOREIGN KEY (`c`) REFERENCES `c` (`id`))",
            ),
        ];
        let cascades =
            all.iter().flat_map(|(name, text)| Cascade::all_in(&table(name), text)).collect_vec();
        let reached = |name, effect| {
            reach(&cascades, &table(name), &effect)
                .iter()
                .map(|it| it.name.unquoted())
                .sorted()
                .join(" ")
        };
        assert_eq!(reached("a", Effect::Delete), "b d");
        assert_eq!(reached("a", Effect::Update(vec!["id".into()])), "");
        assert_eq!(reached("b", Effect::Delete), "c");
    }
}
