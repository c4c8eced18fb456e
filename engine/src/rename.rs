//! Gives a function's saved state to its new name.

use itertools::Itertools;
use tablecast_core::{Error, Name, Result, internal::nearest};

use crate::{Engine, Role, graph::is_written};

impl Engine {
    /// Moves all that the store has of a function to another name in the same collection: its
    /// source's state, its positions, its runs and its tables. Returns both names in full.
    pub async fn rename(&self, old: &str, new: &str) -> Result<(Name, Name)> {
        let old = self.remembered(old).await?;
        let new = Name::parse(new, old.collection())?;
        let refuse = |why: String, hint: String| Err(Error::config(why).function(&old).hint(hint));
        let _holds = self.hold([&old, &new].into()).await?;
        let (view, all) = (self.store.view().await?, self.store.all_progress().await?);
        let body = format!("_{}", old.bare());
        let namesake = view.heads().find(|head| {
            let (table, producer) = (head.table(), head.producer());
            // A publisher's table may share its name by chance, and then keeps it.
            let is_own = *table == old && *producer == old && !self.names_table(&old, &new, table);
            is_own || producer.collection() == old.collection() && producer.bare() == body
        });
        if new.collection() != old.collection() {
            refuse(
                format!("its tables would stay in `{}`", old.collection()),
                "give it a name in the same collection".into(),
            )
        } else if all.contains_key(&new) {
            refuse(
                format!("`{new}` has run already, and has a state of its own"),
                "choose another name".into(),
            )
        } else if let Some(table) = namesake.map(|head| head.table()) {
            refuse(
                format!("the table `{table}` is named after it, and a table can't be renamed"),
                format!("run it under the new name, and `drop {table}`"),
            )
        } else {
            self.store.rename_function(&old, &new).await.map(|()| (old.clone(), new))
        }
    }

    /// Whether the function, under either name, lists a table that isn't named after it.
    fn names_table(&self, old: &Name, new: &Name, table: &Name) -> bool {
        let node = self.graph.named(new).or(self.graph.named(old));
        node.is_some_and(|node| {
            let lists = node.is_wildcard() || node.outputs.contains(table);
            lists && !node.is_model && !matches!(node.role, Role::Generator | Role::Ring)
        })
    }

    /// The function with a state in the store that a user named.
    async fn remembered(&self, typed: &str) -> Result<Name> {
        let known = self.store.all_progress().await?.into_keys().collect_vec();
        let named = known.iter().filter(|name| is_written(name, typed));
        match named.collect_vec()[..] {
            [only] => Ok(only.clone()),
            [] => Err(Error::config(format!("no function `{typed}` has run")).hint(match nearest(
                typed,
                known.iter().map(Name::bare),
            ) {
                Some(near) => format!("did you mean `{near}`?"),
                None => "one with no state can just be renamed where it is declared".into(),
            })),
            ref several => Err(Error::config(format!("more than one function is named `{typed}`"))
                .hint(format!("say which: {}", several.iter().join(", ")))),
        }
    }
}
