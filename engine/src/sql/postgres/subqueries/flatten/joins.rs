//! The steps of a subquery that have several inputs. These always take their key from a domain.

use std::sync::Arc;

use datafusion::{
    common::internal_datafusion_err,
    error::Result,
    logical_expr::{Expr, Join, JoinType, LogicalPlan, Union, utils::conjunction, when},
};
use itertools::Itertools;

use super::{Flat, Flattener, build};

impl Flattener<'_> {
    /// A side has the key if it uses outer columns, or if its rows are kept without a match.
    pub(super) fn join(&mut self, join: &Join) -> Result<Flat> {
        use JoinType::{Full, Inner, Right, RightAnti, RightMark, RightSemi};
        let (in_left, in_right) =
            (self.scope.is_under(&join.left), self.scope.is_under(&join.right));
        let right_leads = match join.join_type {
            Right | RightSemi | RightAnti | RightMark => true,
            Inner => in_right && !in_left,
            _ => false,
        };
        let both = join.join_type == Full || if right_leads { in_left } else { in_right };
        let (leader, follower) =
            if right_leads { (&join.right, &join.left) } else { (&join.left, &join.right) };
        let leader = self.flatten(leader)?;
        let follower = match both {
            true => self.flatten(follower)?,
            false => Flat::new((**follower).clone(), Vec::new()),
        };

        let (left, right) = if right_leads { (&follower, &leader) } else { (&leader, &follower) };
        let on = join.on.iter().map(|(a, b)| Ok((self.bind(a, left)?, self.bind(b, right)?)));
        let same = left.keys.iter().cloned().zip(right.keys.clone()).map(|(a, b)| a.eq(b));
        let filter = join.filter.as_ref().map(|it| self.bind(it, &leader)).transpose()?;
        let joined = LogicalPlan::Join(Join {
            left: left.plan.clone().into(),
            right: right.plan.clone().into(),
            on: on.collect::<Result<_>>()?,
            filter: conjunction(same.chain(filter)),
            ..join.clone()
        });
        let joined = joined.recompute_schema()?;
        if join.join_type != Full {
            return Ok(Flat { plan: joined, order: Vec::new(), ..leader });
        }
        let either = |(a, b): (Expr, Expr)| when(a.clone().is_not_null(), a).otherwise(b);
        let keys: Vec<_> = leader.keys.into_iter().zip(follower.keys).map(either).try_collect()?;
        let (plan, keys) = build::extend(joined, keys, self.names)?;
        Ok(Flat::new(plan, keys))
    }

    pub(super) fn union(&mut self, union: &Union) -> Result<Flat> {
        let (mut inputs, mut names) = (Vec::new(), None);
        for input in &union.inputs {
            let Flat { plan, keys, .. } = self.flatten(input)?;
            let names = names.get_or_insert_with(|| {
                let all = build::columns(input.schema()).into_iter().chain(keys.clone());
                all.map(|it| self.names.give(it).1).collect_vec()
            });
            let values = build::columns(input.schema()).into_iter().chain(keys);
            let values = values.zip(names).map(|(value, name)| value.alias(name.to_string()));
            inputs.push(Arc::new(build::project(plan, values.collect())?));
        }
        let mut values = names.ok_or_else(|| internal_datafusion_err!("a union of nothing"))?;
        let keys = values.split_off(union.schema.fields().len());
        Flat::new(build::union(inputs)?, keys).select(values, &union.schema)
    }
}
