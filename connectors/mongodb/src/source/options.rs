//! The options of the source, and which collections they choose.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use tablecast_core::{
    Error, ReadRequest, Result, Secret,
    internal::{fits, nearest},
};

use crate::catalog::{Catalog, Collection, Kind, is_reserved};

/// The collections of a read, with `None` for those that it [leaves out](ReadRequest::leaves_out).
pub(super) type Chosen = IndexMap<String, Option<Collection>>;

/// What to read from MongoDB.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "MongoDbSourceOptions")]
#[non_exhaustive]
pub struct SourceOptions {
    /// Who signs in, instead of the URL's user.
    pub user: Option<Secret>,
    /// The password, instead of the URL's.
    pub password: Option<Secret>,
    /// The collections to read, such as `orders` or `log_*`. The default is all of them. A view is
    /// only read if it is named in full.
    pub select: Vec<String>,
    /// Collections that a wildcard leaves out, such as `audit_*`.
    pub exclude: Vec<String>,
    /// Follows the change stream of a replica set. After the first, each run then reads only the
    /// documents that have changed.
    pub cdc: bool,
    /// `false` reads each document as it is when its turn comes, for a read that takes longer than
    /// the server keeps a snapshot. By default all collections come from one moment.
    pub consistent: Option<bool>,
}

impl SourceOptions {
    pub(super) fn check(&self) -> Result<()> {
        if self.cdc && self.consistent == Some(false) {
            return Err(Error::config("`cdc` needs a snapshot").hint("remove `consistent = false`"));
        }
        Ok(())
    }

    /// Whether a collection of this name is read, if it is no view.
    pub(super) fn takes(&self, name: &str) -> bool {
        let any_fits = |patterns: &[String]| patterns.iter().any(|pattern| fits(pattern, name));
        let is_matched = self.select.is_empty() || any_fits(&self.select);
        self.select.iter().any(|it| it == name)
            || is_matched && !is_reserved(name) && !any_fits(&self.exclude)
    }

    /// The collections to read, in the order of `select` and then of their names.
    pub(super) fn choose(&self, catalog: &Catalog, request: &ReadRequest) -> Result<Chosen> {
        let (mut chosen, all) = (Chosen::new(), ["*".to_owned()]);
        let is_matched = |it: &&Collection| it.kind != Kind::View && self.takes(&it.name);
        for pattern in if self.select.is_empty() { &all } else { self.select.as_slice() } {
            if pattern.contains('*') {
                let found =
                    catalog.values().filter(is_matched).filter(|it| fits(pattern, &it.name));
                chosen.extend(found.map(|it| (it.name.clone(), Some(it.clone()))));
            } else if catalog.contains_key(pattern) || request.leaves_out(pattern) {
                chosen.insert(pattern.clone(), catalog.get(pattern).cloned());
            } else {
                let error = Error::config("there is no such collection").table(pattern);
                return Err(match nearest(pattern, catalog.keys()) {
                    Some(near) => error.hint(format!("did you mean `{near}`?")),
                    None => error.hint("check `select`, and the database in the URL"),
                });
            }
        }
        if chosen.is_empty() {
            return Err(Error::config("the database has no collection to read")
                .hint("check `select` and `exclude`, and the database in the URL"));
        }
        chosen.iter_mut().filter(|(name, _)| request.leaves_out(name)).for_each(|it| *it.1 = None);
        Ok(chosen)
    }
}
