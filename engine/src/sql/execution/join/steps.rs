//! Plans the join of two sides' parts as a series of joins that each fit in memory.
//!
//! Parts of the same number hold the same keys, so a run of parts can be joined by itself. But a
//! key may have more rows than fit, and no hash would divide them. Then one side of its part is
//! cut into chunks, and each chunk meets all of the other side.
//!
//! The side to cut is the one whose rows the join may give unpaired, since only a row that has met
//! the whole other side is known to have no match. With left rows `a b` and right rows `x y`, a
//! left join is `a ⟕ xy` and `b ⟕ xy`, and a right join is `ab ⟖ x` and `ab ⟖ y`. A full join is
//! the left join, and then the right rows that match nothing.

use std::mem;

use datafusion::common::{JoinSide, JoinType};

use super::{build_size, parts::Parts};
use crate::sql::execution::spool::Block;

pub(super) struct Step {
    pub left: Vec<Block>,
    pub right: Vec<Block>,
    pub join_type: JoinType,
    /// The side that fits in memory.
    pub build: JoinSide,
}

/// The steps of a join whose hash tables may take `max_bytes`.
pub(super) fn plan(join_type: JoinType, left: Parts, right: Parts, max_bytes: usize) -> Vec<Step> {
    let mut steps = Vec::new();
    for run in runs(left.into_iter().zip(right), |(left, _)| left.iter().map(size).sum(), max_bytes)
    {
        let (left, right): (Parts, Parts) = run.into_iter().unzip();
        let (left, right) = (left.concat(), right.concat());
        if left.iter().map(size).sum::<usize>() <= max_bytes {
            steps.push(Step { left, right, join_type, build: JoinSide::Left });
            continue;
        }
        let (cutting_left, cutting_right) = match join_type {
            JoinType::Full => (Some(JoinType::Left), Some(JoinType::RightAnti)),
            JoinType::Right | JoinType::RightSemi | JoinType::RightAnti | JoinType::RightMark => {
                (None, Some(join_type))
            }
            _ => (Some(join_type), None),
        };
        if let Some(join_type) = cutting_left {
            let step = |left| Step { left, right: right.clone(), join_type, build: JoinSide::Left };
            steps.extend(runs(left.iter().cloned(), size, max_bytes).into_iter().map(step));
        }
        if let Some(join_type) = cutting_right {
            let step =
                |right| Step { left: left.clone(), right, join_type, build: JoinSide::Right };
            steps.extend(runs(right, size, max_bytes).into_iter().map(step));
        }
    }
    steps
}

fn size(block: &Block) -> usize {
    build_size(block.rows, block.bytes)
}

/// Groups neighbours up to a size. An item that is larger stands alone.
fn runs<T>(
    items: impl IntoIterator<Item = T>,
    size: impl Fn(&T) -> usize,
    max_size: usize,
) -> Vec<Vec<T>> {
    let (mut runs, mut run, mut total) = (Vec::new(), Vec::new(), 0);
    for item in items {
        let size = size(&item);
        if total + size > max_size && !run.is_empty() {
            runs.push(mem::take(&mut run));
            total = 0;
        }
        total += size;
        run.push(item);
    }
    runs.extend((!run.is_empty()).then_some(run));
    runs
}
