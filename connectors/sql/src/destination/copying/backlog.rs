//! The record, in the targets' database, of what `copy_schema` has yet to make.

use itertools::Itertools;
use tablecast_core::{Column, ColumnType, Error, Result, Schema};
use xxhash_rust::xxh3::xxh3_128;

use super::Task;
use crate::{
    TableName,
    destination::{Database, Step, queries::create_own_table},
};

/// Its table, in each schema whose targets need one. A row is a task as JSON, under a hash of that.
const TABLE: &str = "_tablecast_backlog";

/// The backlog of the schemas that some targets are in, as it was read.
#[derive(Default)]
pub(super) struct Backlog {
    /// Its tables that don't exist yet.
    missing: Vec<TableName>,
    tasks: Vec<Task>,
    ids: Vec<String>,
}

impl Backlog {
    pub async fn read(database: &mut impl Database, targets: &[TableName]) -> Result<Self> {
        let (mut backlog, quoting) = (Self::default(), database.dialect().quoting());
        let tables = targets.iter().map(|it| it.sibling(TABLE)).unique().collect_vec();
        for (found, table) in database.describe(&tables).await?.into_iter().zip(tables) {
            if found.is_none() {
                backlog.missing.push(table);
                continue;
            }
            let query = format!("select id, task from {} order by id", table.quoted(quoting));
            for row in database.query(&query).await? {
                let mut texts = row.into_iter().map(Option::unwrap_or_default);
                backlog.ids.extend(texts.next());
                let task = serde_json::from_str(&texts.next().unwrap_or_default());
                backlog.tasks.push(task.map_err(|error| {
                    let hint = "a row there was changed by hand: mend it, or delete it";
                    Error::from(error).table(table.unquoted()).hint(hint)
                })?);
            }
        }
        Ok(backlog)
    }

    pub fn tasks(&self) -> &[Task] {
        &self.tasks
    }

    /// What creates the tables that are missing for these tasks.
    pub async fn setup(&self, database: &mut impl Database, tasks: &[Task]) -> Result<Vec<Step>> {
        let text = |name| Column::new(name, ColumnType::Text);
        let schema = Schema::new([text("id").with_length(32), text("task")])?.with_key(["id"])?;
        let mut steps = Vec::new();
        for table in &self.missing {
            if tasks.iter().all(|task| task.target.schema != table.schema) {
                continue;
            }
            let shown = table.unquoted();
            steps.push(Step {
                sentence: format!("create table `{shown}`, to record what is yet to be made"),
                sql: create_own_table(database, table, &schema).await?,
            });
        }
        Ok(steps)
    }

    pub async fn add(&self, database: &mut impl Database, task: &Task) -> Result<()> {
        let dialect = database.dialect();
        let table = task.target.sibling(TABLE).quoted(dialect.quoting());
        let [id, json] = [1, 2].map(|number| dialect.parameter(number));
        let sql = format!("insert into {table} (id, task) values ({id}, {json})");
        database.execute(&sql, &[&self.id(task)?, &serde_json::to_string(task)?]).await.map(drop)
    }

    pub async fn remove(&self, database: &mut impl Database, task: &Task) -> Result<()> {
        let dialect = database.dialect();
        let table = task.target.sibling(TABLE).quoted(dialect.quoting());
        let sql = dialect.delete(&table, &format!("id = {}", dialect.parameter(1)));
        database.execute(&sql, &[&self.id(task)?]).await.map(drop)
    }

    /// A task that was read keeps its id, though another release may spell it otherwise.
    fn id(&self, task: &Task) -> Result<String> {
        Ok(match self.tasks.iter().position(|it| it == task) {
            Some(at) => self.ids[at].clone(),
            None => format!("{:032x}", xxh3_128(&serde_json::to_vec(task)?)),
        })
    }
}
