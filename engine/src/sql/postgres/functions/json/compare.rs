//! How `jsonb` values are ordered, and whether one holds another or has a key.

use tablecast_core::Result;

use super::{Jsonb, Node, Path, Tree};
use crate::sql::postgres::functions::{Overload, function, math::Numeric};

pub(super) fn overloads() -> Vec<Overload> {
    vec![
        function!("key", |it: Jsonb<&str>| -> Vec<u8> { key(&Tree::parse(it.0)?)? }),
        function!("@>", |all: Jsonb<&str>, part: Jsonb<&str>| -> bool { holds(all.0, part.0)? }),
        function!("<@", |part: Jsonb<&str>, all: Jsonb<&str>| -> bool { holds(all.0, part.0)? }),
        function!("?", |it: Jsonb<&str>, key: &str| -> bool { has(&Node::open(it.0)?, key) }),
        function!("?|", |it: Jsonb<&str>, keys: Path| -> bool {
            let top = Node::open(it.0)?;
            keys.iter().flatten().any(|key| has(&top, key))
        }),
        function!("?&", |it: Jsonb<&str>, keys: Path| -> bool {
            let top = Node::open(it.0)?;
            keys.iter().flatten().all(|key| has(&top, key))
        }),
    ]
}

/// Whether the text is an object's key, a string in an array, or the string itself.
fn has(top: &Node, key: &str) -> bool {
    let is_key = |node: &Node| matches!(node, Node::Text(text) if text == key);
    match top {
        Node::Object(members) => members.iter().any(|(name, _)| name == key),
        Node::Array(elements) => {
            elements.iter().flat_map(|it| Node::open(it)).any(|it| is_key(&it))
        }
        scalar => is_key(scalar),
    }
}

fn holds(all: &str, part: &str) -> Result<bool> {
    let (all, part) = (Tree::parse(all)?, Tree::parse(part)?);
    // Only at the top does an array hold a bare scalar.
    let is_element = matches!(all, Tree::Array(_)) && part.is_scalar();
    Ok(contains(&all, &if is_element { Tree::Array(vec![part]) } else { part }))
}

fn contains(all: &Tree, part: &Tree) -> bool {
    match (all, part) {
        (Tree::Object(all), Tree::Object(parts)) => {
            parts.iter().all(|(key, part)| all.get(key).is_some_and(|it| contains(it, part)))
        }
        (Tree::Array(all), Tree::Array(parts)) => {
            parts.iter().all(|part| all.iter().any(|it| contains(it, part)))
        }
        (Tree::Number(ours), Tree::Number(theirs)) if ours == theirs => true,
        // Whole numbers have one spelling in a `jsonb`.
        (Tree::Number(ours), Tree::Number(theirs)) => {
            (ours.contains('.') || theirs.contains('.'))
                && ours.parse::<Numeric>().ok() == theirs.parse().ok()
        }
        (Tree::Text(ours), Tree::Text(theirs)) => ours == theirs,
        (Tree::Boolean(ours), Tree::Boolean(theirs)) => ours == theirs,
        (Tree::Null, Tree::Null) => true,
        _ => false,
    }
}

/// Values are ordered by type: null, string, number, boolean, array, object. Containers of one type
/// go by their size, then item by item. An empty array at the top is below everything.
fn key(tree: &Tree) -> Result<Vec<u8>> {
    let mut key = Vec::new();
    if !matches!(tree, Tree::Array(elements) if elements.is_empty()) {
        write_key(tree, &mut key)?;
    }
    Ok(key)
}

fn write_key(tree: &Tree, key: &mut Vec<u8>) -> Result<()> {
    match tree {
        Tree::Null => key.push(0),
        Tree::Text(text) => write_text(text, key),
        Tree::Number(number) => key.extend([2].into_iter().chain(number.parse::<Numeric>()?.key())),
        Tree::Boolean(value) => key.extend([3, u8::from(*value)]),
        Tree::Array(elements) => {
            key.push(4);
            key.extend((elements.len() as u32).to_be_bytes());
            for element in elements {
                write_key(element, key)?;
            }
        }
        Tree::Object(members) => {
            key.push(5);
            key.extend((members.len() as u32).to_be_bytes());
            for (member, value) in members {
                write_text(&member.name, key);
                write_key(value, key)?;
            }
        }
    }
    Ok(())
}

/// A zero can end it, as a `jsonb` holds none.
fn write_text(text: &str, key: &mut Vec<u8>) {
    key.push(1);
    key.extend(text.bytes().chain([0]));
}
