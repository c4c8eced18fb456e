//! What the Postgres destination does beyond the others.

mod codec;
mod committing_ddl;
mod drift;
mod heirs;
mod modes;
mod names;
mod once;
mod references;
mod values;

use tablecast_core::NativeType;
use tablecast_postgres::PostgresDestination;

use super::Scratch;
use crate::prelude::*;

type Warehouse = crate::delivering::Warehouse<Postgres>;

fn native(name: &str, ty: &str, native: &str) -> Column {
    Column::new(name, ty.parse().unwrap()).with_native(NativeType::new("postgres", native))
}

impl Warehouse {
    async fn columns(&self, table: &str) -> Vec<String> {
        let query = format!(
            "select concat_ws(' ', attname, format_type(atttypid, atttypmod),
                case when attnotnull then 'not null' end)
             from pg_attribute where attrelid = '{table}'::regclass and attnum > 0 order by attnum"
        );
        self.db.rows(&query).await
    }
}
