//! Reads every table of a plan, parents before their children, and keeps the rows until the end.
//!
//! A child is read for each row that the server gave of its parent. If the table at the top has a
//! cursor, those are only the recent rows, so the child's rows are merged by its key. Each child
//! saves that cursor for itself, and the parent is asked for rows from the earliest of them. So a
//! child that was added later, or rolled back, catches up, while the parent drops what it has.

use std::collections::HashMap;

use tablecast_core::{
    Error, Extent, Flattener, ReadRequest, Result, State, TableRead,
    futures::{StreamExt, TryStreamExt, stream},
};

use crate::{
    api::Api,
    columns::Survey,
    crawl::Crawl,
    cursor::{CursorFilter, Mark},
    json::{Argument, Json},
    parents::{KeyCheck, Parents, with_key},
    plan::{Plan, Table},
    spool::Spool,
};

pub(crate) struct Load<'a> {
    pub api: &'a Api<'a>,
    pub plan: &'a Plan,
    pub request: &'a ReadRequest,
    /// For how many of its parent's rows a child is read, at most.
    pub max_parents: usize,
}

impl<'a> Load<'a> {
    /// The tables, in the plan's order.
    pub async fn run(&self) -> Result<Vec<TableRead>> {
        let wanted = self.plan.tables.iter().filter(|it| !self.request.leaves_out(&it.name));
        for table in wanted.clone() {
            self.require_parent(table)?;
            self.require_key(table)?;
        }
        let mut reads = HashMap::new();
        for root in wanted.filter(|it| it.parent().is_none()) {
            let since = since(self.plan, root, self.request)?;
            let (are_all, mut rows) = (since.is_none(), self.rows(root));
            let mark = self.read_root(&mut rows, since).await.map_err(|it| self.place(it, root))?;
            let followed = mark.as_ref().map(Mark::without_ties);
            let mut waiting = std::mem::take(&mut rows.children);
            reads.insert(&root.name, self.finish(rows, &mark).map_err(|it| self.place(it, root))?);
            while let Some(parents) = waiting.pop() {
                let (child, mut rows) = (parents.child, self.rows(parents.child));
                parents
                    .report(are_all, self.request.notices())
                    .map_err(|it| self.place(it, child))?;
                self.read_child(&mut rows, parents).await.map_err(|it| self.place(it, child))?;
                waiting.append(&mut rows.children);
                let read = self.finish(rows, &followed).map_err(|it| self.place(it, child))?;
                reads.insert(&child.name, read);
            }
        }
        let read = |Table { name, .. }: &Table| {
            reads.remove(name).unwrap_or_else(|| TableRead::nothing_new(name))
        };
        Ok(self.plan.tables.iter().map(read).collect())
    }

    /// A child whose parent is left out fails too, so that it doesn't pass for up to date.
    fn require_parent(&self, table: &Table) -> Result<()> {
        match table.parent().filter(|parent| self.request.leaves_out(parent)) {
            Some(parent) => Err(Error::data(format!("its parent `{parent}` has failed"))
                .table(&table.name)
                .hint(format!("mend `{parent}`, and both catch up"))),
            None => Ok(()),
        }
    }

    /// A parent that changes comes again, and so do the rows of its child.
    fn require_key(&self, table: &Table) -> Result<()> {
        let (root, known) = (self.plan.root(table), self.request.table(&table.name));
        let merges = known.key().is_some_and(|key| !key.is_empty()) && !known.appends();
        if table.parent().is_none() || root.cursor.is_none() || merges {
            return Ok(());
        }
        let root = &root.name;
        Err(Error::config(format!(
            "it is read again for each row of `{root}` that changes, so its rows would be doubled"
        ))
        .table(&table.name)
        .hint(format!(
            "give the table a `key` and its publisher no `sql`, or remove the `cursor` of `{root}`"
        )))
    }

    /// Gives the cursor's new place.
    async fn read_root(&self, rows: &mut Rows<'a>, since: Option<Mark>) -> Result<Option<Mark>> {
        let table = rows.table;
        let (mut first, mut filter) = (table.template.fill(&self.plan.url, &[])?, None);
        if let Some(cursor) = &table.cursor {
            filter = Some(CursorFilter::new(cursor, saved(table, self.request)?)?);
            if let Some(since) = since {
                first = first.with(&cursor.parameter, since.argument())?;
            }
        }
        let mut crawl = Crawl::new(self.api, table, first, self.request.notices())?;
        while let Some(page) = crawl.next().await? {
            for (number, row) in (1..).zip(&page) {
                let added = rows.add(row, filter.as_mut()).await;
                added.map_err(|error| crawl.place(error.row(number)))?;
            }
        }
        Ok(filter.and_then(CursorFilter::into_mark))
    }

    /// The rows are in their parents' order, whichever answers come first.
    async fn read_child(&self, rows: &mut Rows<'a>, parents: Parents<'a>) -> Result<()> {
        let (table, notices) = (rows.table, self.request.notices());
        let (name, parent) = (&table.name, table.parent().map_or("", String::as_str));
        let (count, mut missing) = (parents.keys.len().min(self.max_parents), 0);
        if count < parents.keys.len() {
            notices.say(format!("`{name}` was read for the first {count} rows of `{parent}`"));
        }
        // The value itself may be one that is not to be shown.
        let place = |error: Error, row: u64| error.context(format!("for row {row} of `{parent}`"));
        let listing = |(key, row)| async move {
            let spool = self.listing(table, key).await.map_err(|error| place(error, row))?;
            Ok::<_, Error>((spool, row))
        };
        let listings = stream::iter(parents.keys).take(count).map(listing);
        let mut listings = listings.buffered(self.api.options.concurrency.get().into()).boxed();
        while let Some((spool, row)) = listings.try_next().await? {
            let Some(spool) = spool else {
                missing += 1;
                continue;
            };
            let mut lines = spool.into_lines().await?;
            while let Some(line) = lines.next_line().await? {
                rows.add(&line, None).await.map_err(|error| place(error, row))?;
            }
        }
        if missing > 0 {
            notices.say(format!("`{name}` is missing for {missing} of {count} rows of `{parent}`"));
        }
        Ok(())
    }

    /// A child's rows for one row of its parent, unless they are missing.
    async fn listing(&self, table: &Table, key: Vec<Argument>) -> Result<Option<Spool>> {
        let first = table.template.fill(&self.plan.url, &key)?;
        let mut crawl = Crawl::new(self.api, table, first, self.request.notices())?;
        let mut spool = Spool::new(self.request.scratch());
        while let Some(page) = crawl.next().await? {
            for (number, row) in (1..).zip(&page) {
                let row = with_key(table, &key, Json::parse(row)?);
                spool.add(&row.map_err(|error| crawl.place(error.row(number)))?).await?;
            }
        }
        Ok((!crawl.is_missing()).then_some(spool))
    }

    fn rows(&self, table: &'a Table) -> Rows<'a> {
        let known = self.request.table(&table.name);
        let merged_by = known.key().filter(|_| self.plan.root(table).cursor.is_some());
        let children = self.plan.children(table).filter(|it| !self.request.leaves_out(&it.name));
        Rows {
            table,
            flattener: table.flatten.then(|| Flattener::new(known)),
            key_check: merged_by.and_then(|key| KeyCheck::new(table, key)),
            survey: Survey::default(),
            spool: Spool::new(self.request.scratch()),
            children: children.map(Parents::new).collect(),
        }
    }

    fn finish(&self, rows: Rows, mark: &Option<Mark>) -> Result<TableRead> {
        let Rows { table, flattener, mut survey, spool, .. } = rows;
        let (name, has_cursor) = (&table.name, self.plan.root(table).cursor.is_some());
        let adds =
            has_cursor && (table.parent().is_some() || saved(table, self.request)?.is_some());
        flattener.iter().for_each(|flattener| survey.drop_objects(flattener));
        let read = match survey.schema(self.request.table(name), adds)? {
            Some(schema) => TableRead::new(name, schema.clone())
                .with_rows(spool.into_batches(schema, flattener)),
            None => {
                let notice = format!("`{name}` has no rows yet, so its columns are not known");
                self.request.notices().say(notice);
                if mark.is_none() {
                    return Ok(TableRead::nothing_new(name));
                }
                TableRead::nothing_new(name)
            }
        };
        // With no row yet, the state is `null`, and the next read is a first one too.
        Ok(match has_cursor {
            true => read.with_extent(Extent::Additions).with_state(State::new(mark)?),
            false => read,
        })
    }

    /// A source's only table may have another name in the store.
    fn place(&self, error: Error, table: &Table) -> Error {
        if self.plan.tables.len() > 1 { error.table(&table.name) } else { error }
    }
}

/// From where a table with no parent is read, unless that is from the start.
pub(crate) fn since(plan: &Plan, root: &Table, request: &ReadRequest) -> Result<Option<Mark>> {
    if root.cursor.is_none() {
        return Ok(None);
    }
    let family = plan.tables.iter().filter(|it| plan.root(it).name == root.name);
    let mut family = family.filter(|it| !request.leaves_out(&it.name));
    family.try_fold(saved(root, request)?, |earliest, table| {
        earliest.zip(saved(table, request)?).map(|(one, other)| one.earlier(other)).transpose()
    })
}

fn saved(table: &Table, request: &ReadRequest) -> Result<Option<Mark>> {
    Ok(request.table(&table.name).state::<Option<Mark>>()?.flatten())
}

/// One table's rows so far.
struct Rows<'a> {
    table: &'a Table,
    flattener: Option<Flattener>,
    key_check: Option<KeyCheck<'a>>,
    survey: Survey,
    spool: Spool,
    children: Vec<Parents<'a>>,
}

impl Rows<'_> {
    async fn add(&mut self, text: &str, filter: Option<&mut CursorFilter<'_>>) -> Result<()> {
        let row = Json::parse(text)?;
        let columns = row.columns(self.flattener.as_ref())?;
        self.key_check.iter_mut().try_for_each(|check| check.add(&columns))?;
        // Even a row that was read before: its children may have changed within the cursor's tick.
        self.children.iter_mut().try_for_each(|child| child.add(row))?;
        if filter.map_or(Ok(true), |filter| filter.is_new(row))? {
            self.survey.add(&columns)?;
            self.spool.add(text).await?;
        }
        Ok(())
    }
}
