//! The rule for a subquery that gives one value for all rows: it is a constant until that changes.
//!
//! `x not in (select …)` has such a one, which says whether there is a NULL among the rows.

use std::{collections::HashMap, sync::Arc};

use datafusion::{
    common::{
        ScalarValue,
        tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion},
    },
    error::Result,
    logical_expr::{Expr, LogicalPlan, lit},
};
use futures::future::BoxFuture;

use super::{Followed, FullRun, Pass, rows::Keys};

/// Those in a node's own expressions.
pub(super) fn subqueries(node: &LogicalPlan) -> Result<Vec<Arc<LogicalPlan>>> {
    let mut found = Vec::new();
    node.apply_subqueries(|subquery| {
        if let LogicalPlan::Subquery(subquery) = subquery {
            found.push(subquery.subquery.clone());
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(found)
}

impl Pass {
    /// A plan with each subquery's value in its place, if none of those has changed.
    pub(super) fn with_constants<'a>(
        &'a mut self,
        plan: &'a LogicalPlan,
    ) -> BoxFuture<'a, Followed<LogicalPlan>> {
        Box::pin(async move {
            let (mut all, mut values) = (Vec::new(), HashMap::new());
            plan.apply(|node| {
                all.extend(subqueries(node)?);
                Ok(TreeNodeRecursion::Continue)
            })?;
            for subquery in all {
                values.insert(subquery.clone(), self.constant(&subquery).await?);
            }
            let fill = |part: Expr| match &part {
                Expr::ScalarSubquery(it) if let Some(value) = values.get(&it.subquery) => {
                    Ok(Transformed::yes(lit(value.clone())))
                }
                _ => Ok(Transformed::no(part)),
            };
            let fill = |node: LogicalPlan| node.map_expressions(|expr| expr.transform_up(fill));
            Ok(plan.clone().transform_up(fill).data()?)
        })
    }

    async fn constant(&mut self, subquery: &LogicalPlan) -> Followed<ScalarValue> {
        let subquery = self.with_constants(subquery).await?;
        if !self.delta(&subquery).await?.is_empty() {
            return Err(FullRun::ScalarSubquery);
        }
        let rows = self.matching(&subquery, &[], &Keys::new(Vec::new(), 1)?).await?;
        let column = rows.batch.column(0);
        Ok(match rows.count() {
            0 => column.data_type().try_into()?,
            _ => ScalarValue::try_from_array(column, 0)?,
        })
    }
}
