//! Makes a `jsonb` from another: joined, or with a part removed, replaced or added.

use tablecast_core::{Error, Result};

use super::{Jsonb, Path, Tree, index, position, tree::Key, unexpected};
use crate::sql::postgres::functions::{Overload, function};

type Given<'a> = Jsonb<&'a str>;
type Made = Jsonb<String>;

pub(super) fn overloads() -> Vec<Overload> {
    vec![
        function!("||", |left: Given, right: Given| -> Made {
            joined(Tree::parse(left.0)?, Tree::parse(right.0)?).print()?
        }),
        function!("-", |it: Given, key: &str| -> Made { without_keys(it.0, &[Some(key)])? }),
        function!("-", |it: Given, index: i64| -> Made { without_element(it.0, index)? }),
        function!("-", |it: Given, keys: Path| -> Made { without_keys(it.0, &keys)? }),
        function!("#-", |it: Given, path: Path| -> Made { edited(it.0, &path, Edit::Remove)? }),
        function!("jsonb_set", |it: Given, path: Path, value: Given| -> Made {
            edited(it.0, &path, Edit::Set(Tree::parse(value.0)?))?
        }),
        function!("jsonb_set", |it: Given, path: Path, value: Given, create: bool| -> Made {
            let edit = if create { Edit::Set } else { Edit::Replace };
            edited(it.0, &path, edit(Tree::parse(value.0)?))?
        }),
        function!("jsonb_insert", |it: Given, path: Path, value: Given| -> Made {
            edited(it.0, &path, Edit::InsertBefore(Tree::parse(value.0)?))?
        }),
        function!("jsonb_insert", |it: Given, path: Path, value: Given, after: bool| -> Made {
            let edit = if after { Edit::InsertAfter } else { Edit::InsertBefore };
            edited(it.0, &path, edit(Tree::parse(value.0)?))?
        }),
        function!("jsonb_pretty", |it: Given| -> String { Tree::parse(it.0)?.pretty()? }),
    ]
}

/// What happens at the end of a path.
enum Edit<'a> {
    Remove,
    Replace(Tree<'a>),
    /// Replaces the value, or adds it if there is none.
    Set(Tree<'a>),
    InsertBefore(Tree<'a>),
    InsertAfter(Tree<'a>),
}

fn joined<'a>(left: Tree<'a>, right: Tree<'a>) -> Tree<'a> {
    let elements = |tree| match tree {
        Tree::Array(elements) => elements,
        other => vec![other],
    };
    match (left, right) {
        (Tree::Object(mut left), Tree::Object(mut right)) => {
            left.append(&mut right);
            Tree::Object(left)
        }
        (left, right) => Tree::Array(elements(left).into_iter().chain(elements(right)).collect()),
    }
}

fn without_keys(document: &str, keys: &[Option<&str>]) -> Result<Made> {
    let mut tree = Tree::parse(document)?;
    let is_named = |text: &str| keys.contains(&Some(text));
    match &mut tree {
        Tree::Object(members) => members.retain(|key, _| !is_named(&key.name)),
        Tree::Array(all) => all.retain(|it| !matches!(it, Tree::Text(text) if is_named(text))),
        _ => return Err(unexpected(document, "an object or an array")),
    }
    tree.print()
}

fn without_element(document: &str, index: i64) -> Result<Made> {
    let Tree::Array(mut elements) = Tree::parse(document)? else {
        return Err(unexpected(document, "an array"));
    };
    if let Some(at) = position(index, elements.len()) {
        elements.remove(at);
    }
    Tree::Array(elements).print()
}

fn edited<'a>(document: &'a str, path: &[Option<&'a str>], edit: Edit<'a>) -> Result<Made> {
    let mut tree = Tree::parse(document)?;
    if tree.is_scalar() {
        return Err(unexpected(document, "an object or an array"));
    }
    // With nothing to find, Postgres doesn't look at the path, so a wrong one is no error.
    if !matches!((document, &edit), ("[]" | "{}", Edit::Remove | Edit::Replace(_))) {
        apply(&mut tree, path, edit)?;
    }
    tree.print()
}

/// Changes nothing unless every step but the last is found.
fn apply<'a>(tree: &mut Tree<'a>, path: &[Option<&'a str>], edit: Edit<'a>) -> Result<()> {
    let Some((step, rest)) = path.split_first() else { return Ok(()) };
    let step = step.ok_or_else(|| Error::data("a step of a JSON path is NULL"))?;
    let inner = match tree {
        Tree::Object(members) if rest.is_empty() => {
            let key = Key::new(step);
            match (edit, members.contains_key(&key)) {
                (Edit::Remove, _) | (Edit::Replace(_), false) => members.remove(&key),
                (Edit::InsertBefore(_) | Edit::InsertAfter(_), true) => {
                    return Err(Error::data(format!("the object already has the key `{step}`"))
                        .hint("`jsonb_set` replaces a key's value"));
                }
                (Edit::Replace(new) | Edit::Set(new), _)
                | (Edit::InsertBefore(new) | Edit::InsertAfter(new), _) => members.insert(key, new),
            };
            return Ok(());
        }
        Tree::Object(members) => members.get_mut(&Key::new(step)),
        Tree::Array(elements) => {
            let index = index(step).ok_or_else(|| {
                Error::data(format!("the step `{step}` of a JSON path meets an array"))
                    .hint("a step into an array is a whole number")
            })?;
            if rest.is_empty() {
                apply_to_element(elements, index, edit);
                return Ok(());
            }
            position(index, elements.len()).map(|at| &mut elements[at])
        }
        _ => None,
    };
    inner.map_or(Ok(()), |inner| apply(inner, rest, edit))
}

/// What is added at an index beyond either end goes at that end.
fn apply_to_element<'a>(elements: &mut Vec<Tree<'a>>, index: i64, edit: Edit<'a>) {
    match (edit, position(index, elements.len())) {
        (Edit::Remove | Edit::Replace(_), None) => {}
        (Edit::Remove, Some(at)) => drop(elements.remove(at)),
        (Edit::Replace(new) | Edit::Set(new), Some(at)) => elements[at] = new,
        (Edit::InsertBefore(new), Some(at)) => elements.insert(at, new),
        (Edit::InsertAfter(new), Some(at)) => elements.insert(at + 1, new),
        (Edit::Set(new) | Edit::InsertBefore(new) | Edit::InsertAfter(new), None) => {
            elements.insert(if index < 0 { 0 } else { elements.len() }, new);
        }
    }
}
