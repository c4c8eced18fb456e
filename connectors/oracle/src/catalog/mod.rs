//! Tables, their columns and their keys, from the data dictionary.

use itertools::Itertools;
use tablecast_core::Result;
use tablecast_sql::{
    Catalog, Identifier, Listing, TableName,
    destination::{Filling, Reference, TargetColumn, TargetTable},
};

use crate::{session::Session, types::Native};

const IDENTITY: &str = "
    select object_id from all_objects
    where owner = :1 and object_name = :2 and object_type in ('TABLE', 'VIEW')";

pub(crate) async fn list(session: &mut Session) -> Result<Catalog> {
    let rows = session.query(include_str!("tables.sql"), &[]).await?;
    let tables = rows.into_iter().map(|[schema, name, listed]| {
        (TableName::new(Some(&schema), &name), Listing::of(!listed.is_empty()))
    });
    Ok(Catalog { current_schema: session.current_schema().await?, tables: tables.collect() })
}

/// A table or a view, with what a source needs to know.
pub(crate) async fn describe(
    session: &mut Session,
    table: &TableName,
) -> Result<Option<TargetTable>> {
    let columns = session.query(include_str!("columns.sql"), &parts(table)).await?;
    if columns.is_empty() {
        return Ok(None);
    }
    let key = session.query::<1>(include_str!("key.sql"), &parts(table)).await?;
    let columns: Vec<_> = columns.into_iter().map(column).collect();
    let is_padded = |it: &&TargetColumn| {
        Native::of(&it.column).is_some_and(|it| {
            it.to_string().to_uppercase().trim_start_matches('N').starts_with("CHAR(")
        })
    };
    Ok(Some(TargetTable {
        loose_columns: columns.iter().filter(is_padded).map(|it| it.column.name().into()).collect(),
        columns,
        key: key.into_iter().flatten().collect(),
        ..TargetTable::default()
    }))
}

/// A table or a view, with its identity and what references it too.
pub(crate) async fn describe_target(
    session: &mut Session,
    table: &TableName,
) -> Result<Option<TargetTable>> {
    let Some(found) = describe(session, table).await? else { return Ok(None) };
    let pairs = session.query(include_str!("references.sql"), &parts(table)).await?;
    let identity = session.query(IDENTITY, &parts(table)).await?.pop().map(|[id]| id);
    Ok(Some(TargetTable { referenced_by: references(&pairs), identity, ..found }))
}

fn parts(table: &TableName) -> [&str; 2] {
    [table.schema.as_ref().map_or("", Identifier::unquoted), table.name.unquoted()]
}

/// Reads a row of `columns.sql`.
fn column([name, nullable, computed, has_default, ty @ ..]: [String; 10]) -> TargetColumn {
    let native = native(ty.each_ref().map(String::as_str));
    TargetColumn {
        column: native.column(&name).with_nullable(nullable == "Y"),
        fraction_digits: native.fraction_digits(),
        filling: Filling::of(computed == "YES", has_default == "YES"),
    }
}

/// The dictionary spells out the bounds of timestamps and intervals, and lists all others apart.
fn native([word, precision, scale, bytes, characters, counted]: [&str; 6]) -> Native {
    let bounds = match (word, precision, scale) {
        ("NUMBER", "", "") => return Native::Number(None),
        ("NUMBER", "", _) => format!("38,{scale}"),
        ("NUMBER", ..) => format!("{precision},{scale}"),
        ("FLOAT", ..) => precision.to_owned(),
        ("RAW", ..) => bytes.to_owned(),
        ("CHAR" | "VARCHAR2", ..) if counted == "B" => format!("{bytes} BYTE"),
        ("CHAR" | "VARCHAR2" | "NCHAR" | "NVARCHAR2", ..) => characters.to_owned(),
        _ => return Native::parse(word),
    };
    Native::parse(&format!("{word}({bounds})"))
}

/// Reads the rows of `references.sql`.
fn references(pairs: &[[String; 6]]) -> Vec<Reference> {
    let reference = |pairs: &[[String; 6]]| {
        let [schema, child, _, on_delete, ..] = &pairs[0];
        let columns = pairs.iter().map(|[.., child, parent]| (child.clone(), parent.clone()));
        Reference {
            child: TableName::new(Some(schema), child),
            columns: columns.collect(),
            cascades: on_delete != "NO ACTION",
        }
    };
    pairs.chunk_by(|one, other| one[..3] == other[..3]).map(reference).collect_vec()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_dictionary_gives_each_type_its_bounds() {
        for (row, spelled) in [
            (["NUMBER", "", "", "22", "0", ""], "NUMBER"),
            (["NUMBER", "", "0", "22", "0", ""], "NUMBER(38)"),
            (["NUMBER", "12", "6", "22", "0", ""], "NUMBER(12,6)"),
            (["NUMBER", "5", "-2", "22", "0", ""], "NUMBER(5,-2)"),
            (["FLOAT", "63", "", "22", "0", ""], "FLOAT(63)"),
            (["RAW", "", "", "16", "0", ""], "RAW(16)"),
            (["VARCHAR2", "", "", "10", "10", "B"], "VARCHAR2(10 BYTE)"),
            (["VARCHAR2", "", "", "40", "10", "C"], "VARCHAR2(10 CHAR)"),
            (["NCHAR", "", "", "20", "10", "C"], "NCHAR(10)"),
            (
                ["TIMESTAMP(3) WITH TIME ZONE", "", "3", "13", "0", ""],
                "TIMESTAMP(3) WITH TIME ZONE",
            ),
            (["SDO_GEOMETRY", "", "", "1", "0", ""], "SDO_GEOMETRY"),
        ] {
            assert_eq!(native(row).to_string(), spelled);
        }
    }

    #[test]
    fn the_columns_of_one_foreign_key_stay_together() {
        let pairs = [
            ["APP", "LINES", "FK1", "CASCADE", "SHOP", "SHOP_ID"],
            ["APP", "LINES", "FK1", "CASCADE", "ORDER", "ID"],
            ["APP", "LINES", "FK2", "NO ACTION", "REFUND", "ID"],
        ];
        let found = references(&pairs.map(|row| row.map(String::from)));
        let shapes = found.iter().map(|it| (it.columns.len(), it.cascades)).collect_vec();
        assert_eq!(shapes, [(2, true), (1, false)]);
        assert_eq!(found[0].columns[1], ("ORDER".to_owned(), "ID".to_owned()));
    }
}
