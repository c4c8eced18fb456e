//! The table in `docs/types.md` says what the code does.

use crate::prelude::*;

/// Each column type of the rows marked `direction`, with each type in this database's cell.
fn documented(kind: Kind, direction: &str) -> Vec<(ColumnType, &'static str)> {
    let spans = |cell: &'static str| cell.split('`').skip(1).step_by(2);
    let (mut pairs, mut ty) = (Vec::new(), None);
    for line in include_str!("../../../../../docs/types.md").lines() {
        let cells = line.split('|').map(str::trim).collect_vec();
        let ["", name, way @ ("to" | "from"), a, b, c, d, ""] = cells[..] else { continue };
        ty = spans(name).next().map(|name| name.parse().unwrap()).or(ty);
        if way == direction {
            pairs.extend(spans(kind.pick([a, b, c, d])).map(|it| (ty.clone().unwrap(), it)));
        }
    }
    assert!(pairs.len() > 20, "the table was not found");
    pairs
}

async fn columns<P: Product>(database: &Scratch<P>) -> Vec<Column> {
    let read = read_one(&database.source(), ReadRequest::default()).await.unwrap();
    read.schema.columns().to_vec()
}

async fn each_type_is_written_as_the_page_says<P: Product>() {
    let pairs = documented(P::KIND, "to");
    let wanted =
        pairs.iter().enumerate().map(|(at, (ty, _))| Column::new(format!("c{at}"), ty.clone()));
    let to = Warehouse::<P>::new("").await;
    to.deliver(Mode::Mirror, [table_of("t", Schema::new(wanted).unwrap(), &[])]).await;
    for ((ty, native), column) in pairs.iter().zip_eq(columns(&to.db).await) {
        assert_eq!(column.native().unwrap().name(), *native, "{ty}");
    }
}

async fn each_type_is_read_as_the_page_says<P: Product>() {
    let mut pairs = documented(P::KIND, "from");
    if P::KIND == Kind::MySql {
        let version = Scratch::<P>::new("").await.rows("select version()").await.concat();
        pairs.retain(|(_, native)| !(version.starts_with("8.") && native.starts_with("vector")));
    }
    let declared = pairs.iter().enumerate().map(|(at, (_, native))| format!("c{at} {native}"));
    let types = P::KIND.pick(["create type mood as enum ('a', 'b');", "", "", ""]);
    let database =
        Scratch::<P>::new(&format!("{types} create table t ({})", declared.format(", "))).await;
    for ((ty, native), column) in pairs.iter().zip_eq(columns(&database).await) {
        assert_eq!(column.ty(), ty, "{native}");
    }
}

on_every_database!(each_type_is_written_as_the_page_says, each_type_is_read_as_the_page_says);
