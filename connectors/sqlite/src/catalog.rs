//! A table's columns and key, from the catalog.

use itertools::Itertools;
use sqlx::SqliteConnection;
use tablecast_core::{Column, ColumnType, NativeType, Result};
use tablecast_sql::{
    TableName,
    destination::{Filling, TargetColumn, TargetTable},
};

use crate::{
    connection::{Explain, MAIN},
    types::{self, SYSTEM},
};

/// A `hidden` of 1 marks a virtual table's own column, and a higher one a generated column. `ANY`
/// converts nothing in a strict table, and so is the same there as no type is in others.
const COLUMNS: &str = r#"
    select c.name, iif(c.type = 'ANY' and t.strict, '', c.type), c."notnull", c.pk,
        c.dflt_value is not null, c.hidden > 1
    from pragma_table_list(?1) t, pragma_table_xinfo(?1, ?2) c
    where t.schema = ?2 and c.hidden <> 1 order by c.cid"#;

type Attribute = (String, String, bool, i64, bool, bool);

/// A table or a view, without what references it. A column whose declared type says nothing of its
/// values is opaque.
pub(crate) async fn describe(
    connection: &mut SqliteConnection,
    table: &TableName,
) -> Result<Option<TargetTable>> {
    let schema = table.schema.as_ref().map_or(MAIN, |schema| schema.unquoted());
    let query = sqlx::query_as(COLUMNS).bind(table.name.unquoted()).bind(schema);
    let attributes: Vec<Attribute> = query.fetch_all(connection).await.explain()?;
    let keyed = attributes.iter().filter(|it| it.3 > 0).sorted_by_key(|it| it.3);
    let key = keyed.map(|it| it.0.clone()).collect();
    let columns = attributes.into_iter().map(column).collect_vec();
    let found = TargetTable { columns, key, ..TargetTable::default() };
    Ok(Some(found).filter(|found| !found.columns.is_empty()))
}

fn column((name, declared, required, key_place, has_default, computed): Attribute) -> TargetColumn {
    let ty = types::column_type(&declared).unwrap_or(ColumnType::Opaque);
    TargetColumn {
        column: Column::new(name, ty)
            .with_nullable(!required && key_place == 0)
            .with_native(NativeType::new(SYSTEM, declared)),
        fraction_digits: None,
        filling: Filling::of(computed, has_default),
    }
}
