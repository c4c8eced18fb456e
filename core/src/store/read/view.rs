//! The store as of one moment: its tables, their versions and their rows.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    Error, Name, Result, VersionId,
    internal::ColumnChange,
    name::nearest,
    store::{
        Store,
        catalog::{Pick, Version, latest_snapshot},
        files::{DataFile, RowSet},
        locks::{Horizon, Pin},
        table::Point,
    },
};

/// Every table as of one moment. While it or a clone lives, `gc` leaves what it can see.
#[derive(Clone)]
pub struct View {
    pub(in crate::store) store: Store,
    heads: Arc<BTreeMap<Name, Version>>,
    pub(in crate::store) pin: Arc<Pin>,
}

impl Store {
    /// The store as it is now.
    #[doc(hidden)]
    pub async fn view(&self) -> Result<View> {
        let now = Horizon::now(&mut self.catalog.read().await?).await?;
        let pin = self.locks.pin(now)?;
        let heads = self.catalog.versions(Pick::Heads).await?;
        let heads = heads.into_iter().map(|head| (head.table.clone(), head)).collect();
        Ok(View { store: self.clone(), heads: Arc::new(heads), pin: Arc::new(pin) })
    }

    /// The newest lake snapshot. It rises whenever any process changes any table.
    #[doc(hidden)]
    pub async fn latest_snapshot(&self) -> Result<i64> {
        latest_snapshot(&mut self.catalog.read().await?).await
    }
}

impl View {
    /// The store that this is a view of.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// The newest version of every table that users know, by name.
    pub fn heads(&self) -> impl Iterator<Item = &Version> {
        self.all_heads().filter(|head| !head.table.is_internal())
    }

    /// The same, and of Tablecast's own tables too.
    pub fn all_heads(&self) -> impl Iterator<Item = &Version> {
        self.heads.values()
    }

    /// A table's newest version, or `None` if it has never been produced.
    pub fn head(&self, table: &Name) -> Option<&Version> {
        self.heads.get(table)
    }

    /// The newest version of a table that a user named, or an error that suggests another.
    pub fn require(&self, table: &Name) -> Result<&Version> {
        self.head(table).ok_or_else(|| {
            let namesake = self.heads.keys().find(|other| other.bare() == table.bare());
            let near = namesake.map(Name::to_string).or_else(|| {
                let bare = nearest(table.bare(), self.heads.keys().map(Name::bare))?;
                self.heads.keys().find(|other| other.bare() == bare).map(Name::to_string)
            });
            Error::config(format!("there is no table `{table}`")).hint(match near {
                Some(near) => format!("did you mean `{near}`?"),
                None => "`tables` lists the tables, and `run` produces them".into(),
            })
        })
    }

    /// Takes in versions that were committed since, and nothing else.
    pub fn advance(&mut self, versions: impl IntoIterator<Item = Version>) {
        for version in versions {
            Arc::make_mut(&mut self.heads).insert(version.table.clone(), version);
        }
    }

    /// The kept versions of a table whose numbers are from `first` to `last`, oldest first.
    pub async fn versions(&self, table: &Name, first: u64, last: u64) -> Result<Vec<Version>> {
        match self.head(table) {
            Some(head) if first == head.number || !head.is_stored() => {
                Ok(Vec::from_iter((first..=last).contains(&head.number).then(|| head.clone())))
            }
            Some(head) => self.store.catalog.versions(Pick::Numbers(head, first, last)).await,
            None => Ok(Vec::new()),
        }
    }

    /// How the columns of each of these versions, which are in order, differ from those of the
    /// version before it. The oldest that is kept has nothing to differ from.
    pub async fn column_changes(&self, versions: &[Version]) -> Result<Vec<Vec<ColumnChange>>> {
        let Some(first) = versions.first() else { return Ok(Vec::new()) };
        let before = self.versions(&first.table, first.number - 1, first.number - 1).await?;
        let earlier = [before.first().unwrap_or(first)].into_iter().chain(versions);
        let changes = |(old, new): (&Version, &Version)| match old.layout_id == new.layout_id {
            true => Vec::new(),
            false => ColumnChange::between(old.schema(), new.schema()),
        };
        Ok(earlier.zip(versions).map(changes).collect())
    }

    /// The kept version of a table that has this id. It may be newer than the view.
    pub async fn find(&self, table: &Name, id: VersionId) -> Result<Option<Version>> {
        match self.head(table) {
            Some(head) if head.id == id => Ok(Some(head.clone())),
            Some(head) => Ok(self.store.catalog.versions(Pick::Id(head, id)).await?.pop()),
            None => Ok(None),
        }
    }

    /// The version at a point. `None` means never produced, as when counting back past the first
    /// version. A number or a time with no version, and a version that is gone, are errors.
    pub async fn resolve(&self, table: &Name, point: Point) -> Result<Option<Version>> {
        let number = self.number(table, point).await?;
        let found = self.versions(table, number, number).await?.pop();
        let newest = self.head(table).map_or(0, Version::number);
        match (found, point) {
            (Some(version), _) => Ok(Some(version)),
            (None, _) if (1..=newest).contains(&number) => {
                Err(Error::config(format!("version {number} is no longer kept"))
                    .table(table)
                    .hint("`versions` lists those that are; raise `keep` to hold more"))
            }
            (None, Point::Head(_) | Point::Initial(_)) => Ok(None),
            (None, _) => Err(Error::config(format!("there is no version at `@{point}`"))
                .table(table)
                .hint("`versions` lists them")),
        }
    }

    /// The versions that exist from one point to another, oldest first.
    pub async fn range(&self, table: &Name, from: Point, to: Point) -> Result<Vec<Version>> {
        self.versions(table, self.number(table, from).await?, self.number(table, to).await?).await
    }

    /// The number that a point stands for, whether or not that version exists. 0 is before them all.
    pub(in crate::store) async fn number(&self, table: &Name, point: Point) -> Result<u64> {
        let Some(head) = self.head(table) else { return Ok(0) };
        let picked = async |pick| {
            Ok::<_, Error>(self.store.catalog.versions(pick).await?.pop().map_or(0, |it| it.number))
        };
        Ok(match point {
            Point::Initial(forward) if !head.is_stored() => head.number.saturating_add(forward),
            Point::Head(back) => head.number.saturating_sub(back),
            Point::Initial(forward) => picked(Pick::Oldest(head)).await?.saturating_add(forward),
            Point::Number(number) => number,
            Point::Time(time) => picked(Pick::At(head, time)).await?,
        })
    }

    /// The rows of a version.
    pub async fn rows(&self, version: &Version) -> Result<RowSet> {
        Ok(self.rows_in(version, &self.store.catalog.listing(version).await?.files))
    }

    /// The rows of some files of a version's table, as that version's columns.
    pub(in crate::store) fn rows_in(&self, version: &Version, files: &[Arc<DataFile>]) -> RowSet {
        RowSet::new(self.store.files.of(&version.table), version.layout.clone(), files)
    }
}
