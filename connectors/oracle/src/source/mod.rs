//! Reading Oracle: its snapshots, and the SQL that is its own.

mod fetch;
mod fetch_size;
pub(crate) mod values;

use std::time::Duration;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use futures::stream::BoxStream;
use tablecast_core::{Column, ColumnType, ErrorKind, Result, Schema};
use tablecast_sql::{
    Catalog, Credentials, Cursors, Logs, Quoting, ReadConnection, SourceCatalog, SqlSource, Stamps,
    TableName, assumed_transactions,
};

use crate::{
    catalog,
    session::Session,
    settings::Settings,
    sql::{self, QUOTING},
    types::{Native, Zone},
};

/// Reads tables and queries from one snapshot of an Oracle database.
///
/// ```
/// use tablecast_core::Secret;
/// use tablecast_oracle::{OracleSource, ReadOptions};
///
/// let shop = OracleSource::new(Secret::env("SHOP_URL"))
///     .select(["SALES.*"])
///     .table("ORDERS", ReadOptions::default().cursor("UPDATED_AT"));
/// ```
pub type OracleSource = SqlSource<OracleReader>;

const SEES_SESSIONS: &str =
    "select 1 from all_views where owner = 'SYS' and view_name = 'GV_$SESSION'";

/// A statement reads its clock when it starts, which may be long before it has a transaction.
const BUSY_SESSIONS: &str = "
    select inst_id || ' ' || sid || ' ' || serial# from sys.gv_$session
    where type = 'USER' and (taddr is not null or status = 'ACTIVE')
        and audsid <> sys_context('USERENV', 'SESSIONID')";

/// A snapshot can't read a table whose DDL is only seconds old (ORA-01466).
const PAUSES: [Duration; 4] = [Duration::from_secs(1); 4];

/// The connection of an [`OracleSource`].
pub struct OracleReader {
    session: Session,
}

impl OracleReader {
    async fn try_begin(&mut self, tables: &[TableName]) -> Result<()> {
        self.session.execute("rollback", &[]).await?;
        self.session.execute("set transaction read only", &[]).await?;
        for table in tables {
            let touch = format!("select 1 from {} where rownum = 1", table.quoted(QUOTING));
            self.session.texts(&touch, &[]).await.map_err(|it| it.table(table.name.unquoted()))?;
        }
        Ok(())
    }
}

#[async_trait]
impl ReadConnection for OracleReader {
    const SCHEMES: &'static [&'static str] = &["oracle"];

    const QUOTING: Quoting = QUOTING;

    fn selected(value: &str, column: &Column) -> String {
        let Some(native) = Native::of(column) else { return value.to_owned() };
        match native {
            // A year has a space where its sign would be.
            _ if native.is_temporal() && *column.ty() == ColumnType::Opaque => {
                format!("ltrim({})", sql::text(value))
            }
            Native::Timestamp(_, Zone::Own | Zone::Local) => format!("sys_extract_utc({value})"),
            Native::RowId => sql::text(value),
            Native::Clob | Native::NClob | Native::Blob => {
                format!("{value}, dbms_lob.getlength({value}) {}", QUOTING.quote(fetch::LENGTH))
            }
            _ => sql::large(value, &native).unwrap_or_else(|| value.to_owned()),
        }
    }

    async fn description(credentials: &Credentials) -> Result<String> {
        Ok(Settings::of(&credentials.login().await?)?.description)
    }

    async fn connect(credentials: &Credentials) -> Result<Self> {
        Ok(Self { session: Session::open(credentials).await? })
    }

    async fn begin(&mut self, tables: &[TableName]) -> Result<Option<String>> {
        let mut pauses = PAUSES.into_iter();
        while let Err(error) = self.try_begin(tables).await {
            let pause = pauses.next().filter(|_| error.kind() == ErrorKind::Transient);
            tokio::time::sleep(pause.ok_or(error)?).await;
        }
        Ok(None)
    }

    fn rows<'a>(
        &'a mut self,
        sql: &'a str,
        schema: &'a Schema,
    ) -> BoxStream<'a, Result<RecordBatch>> {
        fetch::rows(&mut self.session, sql, schema)
    }
}

#[async_trait]
impl SourceCatalog for OracleReader {
    async fn catalog(&mut self) -> Result<Catalog> {
        catalog::list(&mut self.session).await
    }

    async fn describe(&mut self, table: &TableName) -> Result<Option<Schema>> {
        catalog::describe(&mut self.session, table).await?.map(|it| it.into_schema()).transpose()
    }

    async fn describe_query(&mut self, sql: &str) -> Result<Schema> {
        fetch::describe(&mut self.session, sql).await
    }
}

#[async_trait]
impl Cursors for OracleReader {
    fn literal(text: &str) -> String {
        sql::literal(text)
    }

    fn as_text(expression: &str) -> String {
        sql::text(expression)
    }

    fn present(ty: &ColumnType) -> Option<&'static str> {
        match ty {
            ColumnType::Instant(_) => Some("systimestamp"),
            // No wall clock is further ahead of UTC. As a `DATE` it spoils no index on one.
            ColumnType::Timestamp(_) => Some("current_date + 14 / 24"),
            _ => None,
        }
    }

    fn sorts(column: &Column) -> bool {
        Native::of(column).is_none_or(|native| !native.is_large())
    }

    async fn open_transactions(&mut self) -> Result<Vec<String>> {
        if self.session.texts(SEES_SESSIONS, &[]).await?.is_empty() {
            return Ok(assumed_transactions());
        }
        Ok(self.session.query::<1>(BUSY_SESSIONS, &[]).await?.into_iter().flatten().collect())
    }
}

impl Stamps for OracleReader {}

impl Logs for OracleReader {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_type_is_selected_in_a_form_that_the_driver_reads_exactly() {
        let selected = |ty| OracleReader::selected("c", &Native::parse(ty).column("c"));
        for (ty, sql) in [
            ("NUMBER", "c"),
            ("TIMESTAMP(6) WITH LOCAL TIME ZONE", "sys_extract_utc(c)"),
            ("CLOB", r#"c, dbms_lob.getlength(c) "_tablecast_length""#),
            ("JSON", "json_serialize(c returning clob)"),
            ("UROWID", "cast(c as varchar2(4000))"),
            ("SDO_GEOMETRY", r#"xmlserialize(content xmlforest(c as "value") as clob)"#),
        ] {
            assert_eq!(selected(ty), sql);
        }
        let date = Native::Date.column("c");
        let as_text = Column::new("c", ColumnType::Opaque).with_native(date.native().cloned());
        assert_eq!(OracleReader::selected("c", &as_text), "ltrim(cast(c as varchar2(4000)))");
        assert_eq!(OracleReader::literal(r"it's \"), r"'it''s \'");
    }
}
