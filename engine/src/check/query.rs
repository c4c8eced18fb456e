//! A check that is a query, which must return no rows.

use std::collections::BTreeSet;

use futures::TryStreamExt;
use tablecast_core::{Error, JsonRows, Name, Notices, Result, internal::Reference};

use super::{Check, OnFailure, Rule, failures::SHOWN};
use crate::sql::{self, Query, Session, Vars};

pub(crate) struct QueryCheck {
    pub check: Check,
    pub query: Query,
    /// The tables that it reads, each as it is written there.
    pub tables: Vec<(String, Name)>,
}

impl QueryCheck {
    /// `None` for a check of another kind.
    pub fn parse(
        check: &Check,
        of: &Name,
        vars: &Vars,
        known: &BTreeSet<Name>,
    ) -> Option<Result<Self>> {
        let Rule::Query(sql) = &check.rule else { return None };
        let resolve = |written: String| {
            if Reference::split(&written)?.0 != written {
                return Err(Error::config(format!("a check can't read the version `{written}`"))
                    .hint("name just the table"));
            }
            let table = Name::parse(&written, of.collection())?;
            Ok((written, sql::ignoring_case(&table, known).unwrap_or(&table).clone()))
        };
        Some(Query::parse_from(sql, check.file.as_ref(), vars).and_then(|query| {
            let tables = query.tables().map(resolve).collect::<Result<_>>()?;
            Ok(Self { check: check.clone(), query, tables })
        }))
    }

    /// Runs it on a session that has its tables.
    pub async fn judge(&self, session: &Session, of: &Name, notices: &Notices) -> Result<()> {
        let check = &self.check;
        let (count, first) = self.rows(session, notices).await.map_err(|it| self.explain(it))?;
        let rows = match count {
            0 => return Ok(()),
            1 => "1 row".to_owned(),
            _ => format!("{count} rows, first"),
        };
        let failure =
            Error::data(format!("the check {check} returns {rows}: {}", first.join(", ")));
        match check.on_failure {
            OnFailure::Warn => notices.warn(format!("table `{of}`: {check}"), failure.table(of)),
            _ => {
                return Err(
                    failure.hint("mend the rows, or set the check's `on_failure` to `warn`")
                );
            }
        }
        Ok(())
    }

    /// Says of an error that it is the query's own.
    pub fn explain(&self, error: Error) -> Error {
        self.query.locate(error).context(format!("the check {}", self.check))
    }

    /// How many rows it returns, and the first few.
    async fn rows(&self, session: &Session, notices: &Notices) -> Result<(usize, Vec<String>)> {
        self.query.bound.tell(notices);
        let (schema, mut batches) =
            sql::execute(session.query(&self.query).await?, notices).await?;
        let (mut count, mut first) = (0, Vec::new());
        while let Some(batch) = batches.try_next().await? {
            let json = JsonRows::new(&batch, &schema)?;
            for row in 0..batch.num_rows().min(SHOWN - first.len()) {
                json.write(row, first.push_mut(String::new()));
            }
            count += batch.num_rows();
        }
        Ok((count, first))
    }
}
