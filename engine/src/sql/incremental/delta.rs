//! The rule of each kind of node for its delta: the rows that went from its result, and that came.
//!
//! A delta is exact. What a node gave before, less what went and with what came, is what it gives
//! now, duplicates and all. So the rows that it had are never read: they follow from those that it has.

use datafusion::{
    common::{JoinSide, JoinType, NullEquality},
    logical_expr::{Expr, Join, LogicalPlan, TableScan},
};
use futures::future::BoxFuture;
use tablecast_core::Error;

use super::{
    Followed, Pass, obstacles,
    rows::{Keys, Rows},
    tables,
};

pub(super) struct Delta {
    pub went: Rows,
    pub came: Rows,
}

impl Delta {
    fn none(node: &LogicalPlan) -> Followed<Self> {
        let none = Rows::new(node.schema(), [])?;
        Ok(Self { went: none.clone(), came: none })
    }

    /// The difference between some rows as they were and as they are.
    fn between(before: Rows, after: Rows) -> Followed<Self> {
        let (went, came) = before.cancel(after)?;
        Ok(Self { went, came })
    }

    pub fn is_empty(&self) -> bool {
        self.went.is_empty() && self.came.is_empty()
    }

    /// Both its halves, for the values that they have of `exprs`.
    fn parts<'a>(&'a self, exprs: &'a [Expr]) -> [(&'a Rows, &'a [Expr]); 2] {
        [(&self.went, exprs), (&self.came, exprs)]
    }
}

/// One input of a join or a window: how it changed, and what its rows are brought together by.
struct Input<'a> {
    node: &'a LogicalPlan,
    delta: Delta,
    key: Vec<Expr>,
}

impl Pass {
    pub(super) fn delta<'a>(&'a mut self, node: &'a LogicalPlan) -> BoxFuture<'a, Followed<Delta>> {
        Box::pin(async move {
            match node {
                LogicalPlan::TableScan(scan) => self.scanned(scan).await,
                LogicalPlan::Values(_) | LogicalPlan::EmptyRelation(_) => Delta::none(node),
                LogicalPlan::Sort(sort) => self.delta(&sort.input).await,
                LogicalPlan::SubqueryAlias(_) | LogicalPlan::Union(_) => self.passed_on(node).await,
                LogicalPlan::Projection(_) | LogicalPlan::Filter(_) | LogicalPlan::Unnest(_) => {
                    self.row_by_row(node).await
                }
                LogicalPlan::Window(window) => {
                    let input = self.input(&window.input, obstacles::partition(window)).await?;
                    self.by_partition(node, input).await
                }
                LogicalPlan::Join(join) => self.joined(node, join).await,
                _ => Err(obstacles::no_rule(node)),
            }
        })
    }

    /// A row that changed only in columns that aren't read cancels out.
    async fn scanned(&mut self, scan: &TableScan) -> Followed<Delta> {
        let table = self.table(scan)?;
        self.pay(table.count())?;
        let [went, came] = [&table.went, &table.came].map(|rows| async {
            self.hold(&scan.projected_schema, rows.scan(tables::places(scan, rows)?), Ok).await
        });
        let (went, came) = futures::try_join!(went, came)?;
        Delta::between(went, came)
    }

    async fn passed_on(&mut self, node: &LogicalPlan) -> Followed<Delta> {
        let mut all = Delta::none(node)?;
        for input in node.inputs() {
            let Delta { went, came } = self.delta(input).await?;
            all = Delta { went: all.went.plus(&went)?, came: all.came.plus(&came)? };
        }
        Ok(all)
    }

    /// What each row gives depends on no other row.
    async fn row_by_row(&mut self, node: &LogicalPlan) -> Followed<Delta> {
        let Delta { went, came } = self.delta(node.inputs()[0]).await?;
        self.compare(node, &[&went], &[&came]).await
    }

    /// The partitions that a changed row is or was in are computed again.
    async fn by_partition(&mut self, node: &LogicalPlan, input: Input<'_>) -> Followed<Delta> {
        let touched = Keys::of(&input.delta.parts(&input.key))?;
        let (before, after) = self.before_and_after(&input, &touched).await?;
        self.compare(node, &[&before], &[&after]).await
    }

    /// Most joins have a leading side, each row of which gives its results by itself: the left of a
    /// left, semi or anti join, and either side of an inner one. The leading rows that matter are
    /// those that changed, and those whose key has changed rows on the other side. They are joined
    /// with the other side's rows of their keys.
    async fn joined(&mut self, node: &LogicalPlan, join: &Join) -> Followed<Delta> {
        let (left_key, right_key) = join.on.iter().cloned().unzip();
        let left = self.input(&join.left, left_key).await?;
        let right = self.input(&join.right, right_key).await?;
        if left.delta.is_empty() && right.delta.is_empty() {
            return Delta::none(node);
        }
        let side = self.leading_side(join.join_type, &left, &right)?;
        let (leading, other) = match side {
            JoinSide::Left => (&left, &right),
            JoinSide::Right => (&right, &left),
            JoinSide::None => return self.fully_joined(node, &left, &right).await,
        };
        let touched = joinable(join, Keys::of(&other.delta.parts(&other.key))?)?;
        let (before, after) = self.before_and_after(leading, &touched).await?;
        let before = before.plus(&leading.delta.went.not_among(&leading.key, &touched)?)?;
        let after = after.plus(&leading.delta.came.not_among(&leading.key, &touched)?)?;
        let asked = joinable(join, Keys::of(&[(&before, &leading.key), (&after, &leading.key)])?)?;
        let (had, has) = self.before_and_after(other, &asked).await?;
        match side {
            JoinSide::Left => self.compare(node, &[&before, &had], &[&after, &has]).await,
            _ => self.compare(node, &[&had, &before], &[&has, &after]).await,
        }
    }

    /// With no leading side, every key that either side has changed is joined again.
    async fn fully_joined(
        &mut self,
        node: &LogicalPlan,
        left: &Input<'_>,
        right: &Input<'_>,
    ) -> Followed<Delta> {
        let touched = Keys::of(&[left, right].map(|it| it.delta.parts(&it.key)).concat())?;
        let (left_before, left_after) = self.before_and_after(left, &touched).await?;
        let (right_before, right_after) = self.before_and_after(right, &touched).await?;
        self.compare(node, &[&left_before, &right_before], &[&left_after, &right_after]).await
    }

    /// Of an inner join's sides, the larger one tends to have the more rows for each key.
    fn leading_side(&self, join: JoinType, left: &Input, right: &Input) -> Followed<JoinSide> {
        use JoinType::*;
        let weight = |it: &Input| self.size(it.node).map(|size| (!it.delta.is_empty(), size));
        Ok(match join {
            Inner if weight(left)? < weight(right)? => JoinSide::Right,
            Inner | Left | LeftSemi | LeftAnti | LeftMark => JoinSide::Left,
            Right | RightSemi | RightAnti | RightMark => JoinSide::Right,
            Full => JoinSide::None,
        })
    }

    async fn input<'a>(&mut self, node: &'a LogicalPlan, key: Vec<Expr>) -> Followed<Input<'a>> {
        Ok(Input { node, delta: self.delta(node).await?, key })
    }

    /// All the rows that an input had with these keys, and all that it has.
    async fn before_and_after(&mut self, input: &Input<'_>, keys: &Keys) -> Followed<(Rows, Rows)> {
        let after = self.matching(input.node, &input.key, keys).await?;
        let (stayed, lost) = after.clone().cancel(input.delta.came.among(&input.key, keys)?)?;
        if !lost.is_empty() {
            return Err(Error::bug("a step gave other rows when it was computed again").into());
        }
        Ok((stayed.plus(&input.delta.went.among(&input.key, keys)?)?, after))
    }

    async fn compare(&self, node: &LogicalPlan, old: &[&Rows], new: &[&Rows]) -> Followed<Delta> {
        Delta::between(self.apply(node, old).await?, self.apply(node, new).await?)
    }
}

/// Those keys that a row of the other side can match.
pub(super) fn joinable(join: &Join, keys: Keys) -> Followed<Keys> {
    Ok(match join.null_equality {
        NullEquality::NullEqualsNothing => keys.without_nulls()?,
        NullEquality::NullEqualsNull => keys,
    })
}
