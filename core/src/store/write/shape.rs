//! Settles a table's kind, key and columns for one run, before any row is read.

use crate::{
    Error, Extent, Notices, Result, Schema,
    store::{
        catalog::Version,
        progress::Start,
        table::{Kind, OnSchemaChange, TableOptions, fit},
    },
};

/// What a table is after a run.
pub(super) struct Shape {
    pub kind: Kind,
    pub schema: Schema,
    /// The run's rows take the place of all that it has.
    pub is_replaced: bool,
}

impl Shape {
    /// The shape of a table that is at `head`, once it takes a read of this schema and extent.
    pub fn settle(
        head: Option<&Version>,
        options: &TableOptions,
        (read, extent): (&Schema, Extent),
        start: Start,
        notices: &Notices,
    ) -> Result<Self> {
        let (kind, key) = kind_and_key(options, read, extent)?;
        let is_replaced = start != Start::Resume
            || matches!(kind, Kind::Snapshot | Kind::Blink) && extent != Extent::Edits;
        let head = head.filter(|_| start != Start::Reset);
        if let Some(head) = head.filter(|_| start != Start::Rekey) {
            refuse_change(head, kind, key)?;
        }
        let mut schema = match &options.columns {
            Some(declared) => fit::declared(declared, read)?,
            None => fit::pinned(&options.column_types, read.clone())?,
        };
        if let Some(head) = head {
            if !is_replaced {
                refuse_purged(head, &schema)?;
            }
            if options.columns.is_some() {
                if !is_replaced {
                    refuse_narrowing(head.schema(), &schema)?;
                }
            } else {
                // A pin is the user's own change, so the stored columns count as having its type.
                let mut types = options.column_types.clone();
                types.retain(|name, _| head.schema().column(name).is_some());
                let old = fit::pinned(&types, head.schema().clone())?;
                if !is_replaced {
                    refuse_narrowing(head.schema(), &old)?;
                }
                if options.on_schema_change == Some(OnSchemaChange::Fail) {
                    schema = fit::unchanged(&old, &schema)?;
                } else if !is_replaced {
                    schema = fit::evolved(head.table().bare(), &old, &schema, notices)?;
                }
            }
        }
        Ok(Self { kind, schema: schema.with_key(key)?, is_replaced })
    }
}

pub(super) fn kind_and_key<'a>(
    options: &'a TableOptions,
    read: &'a Schema,
    extent: Extent,
) -> Result<(Kind, &'a [String])> {
    options.check()?;
    let key = options.key.as_deref().unwrap_or(read.key());
    let kind = kind(options, extent, !key.is_empty())?;
    Ok((kind, if matches!(kind, Kind::Snapshot | Kind::Merge) { key } else { &[] }))
}

fn kind(options: &TableOptions, extent: Extent, keyed: bool) -> Result<Kind> {
    let kind = options.kind.unwrap_or(match extent {
        _ if options.latest_by.is_some() => Kind::Merge,
        Extent::Whole | Extent::Edits => Kind::Snapshot,
        Extent::Additions if !keyed => Kind::Append,
        Extent::Additions | Extent::Changes => Kind::Merge,
    });
    match (kind, extent) {
        (Kind::Snapshot, Extent::Additions | Extent::Changes) => Err(Error::config(
            "the source reads only what is new, which would erase the rest of a `snapshot`",
        )
        .hint("set the table's `kind` to `append` or `merge`, or read the source whole")),
        (Kind::Merge, _) if !keyed => {
            Err(Error::config("a `merge` table needs a key").hint("give the table a `key`"))
        }
        (Kind::Append | Kind::Ring | Kind::Blink, _) if extent.has_deletes() => Err(Error::config(
            format!("the source has updates and deletes, which `{kind}` can't take"),
        )
        .hint("set the table's `kind` to `merge`")),
        _ => Ok(kind),
    }
}

fn refuse_change(head: &Version, kind: Kind, key: &[String]) -> Result<()> {
    let shown = |key: &[String]| {
        if key.is_empty() { "none".into() } else { format!("({})", key.join(", ")) }
    };
    let change = if head.kind() != kind {
        format!("its kind is `{}`, and this run would make it `{kind}`", head.kind())
    } else if head.schema().key() != key {
        format!(
            "its key is {}, and this run would make it {}",
            shown(head.schema().key()),
            shown(key)
        )
    } else {
        return Ok(());
    };
    Err(Error::config(change).hint(format!("start it over with `reset {}`", head.producer())))
}

/// A column that came back in the new rows alone would be NULL in those that had a value.
fn refuse_purged(head: &Version, schema: &Schema) -> Result<()> {
    let Some(name) = head.layout.purged.iter().find(|it| schema.column(it).is_some()) else {
        return Ok(());
    };
    Err(Error::config("it was purged, and the new rows have it").column(name).hint(format!(
        "leave it out, as with `exclude_columns`, or read it again with `run {} --full`",
        head.producer()
    )))
}

/// Declared columns must hold the rows that the table keeps.
fn refuse_narrowing(old: &Schema, declared: &Schema) -> Result<()> {
    for column in declared.columns() {
        let fault = match old.column(column.name()) {
            Some(was)
                if !was.ty().widens_to(column.ty()) && !was.ty().may_convert_to(column.ty()) =>
            {
                format!(
                    "the stored rows are {}, which may not fit the declared {}",
                    was.ty(),
                    column.ty()
                )
            }
            was if was.is_none_or(|was| was.nullable()) && !column.nullable() => {
                "the stored rows may hold NULL, and the column is declared not to".to_owned()
            }
            _ => continue,
        };
        return Err(Error::config(fault)
            .column(column.name())
            .hint("load it all again with `run --full`"));
    }
    Ok(())
}
