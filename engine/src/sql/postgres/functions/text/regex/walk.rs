//! Finds the match that Postgres would choose, and what each of its groups captures.
//!
//! Most engines take the first way to match that they come to. Postgres first settles the whole
//! match, as the longest or the shortest, and then shares it out among the parts from left to
//! right. So `(a|ab)(c|bcd)?` takes all of `abc`, as `ab` and `c`, where others stop at `a`.
//!
//! Both steps rest on [`Walk::reach`], which gives every place that a part can lead to. Two parts
//! can meet where the first reaches going forward and the second reaches going backward.

use std::{cell::Cell, collections::BTreeSet, ops::Range, slice};

use itertools::Itertools;
use tablecast_core::{Error, Result};

use super::tree::{
    Direction::{self, Backward, Forward},
    Node,
    Preference::{self, Longest, Shortest},
    Times,
};

/// The steps that any text may take, and those that each of its bytes adds.
const STEPS: usize = 20_000_000;
const STEPS_PER_BYTE: usize = 100;

/// Offsets in the text, in order.
type Places = Vec<usize>;

/// The span of the whole match, and then that of each group that took part in it.
pub(super) type Spans = Vec<Option<Range<usize>>>;

pub(super) struct Walk<'a> {
    text: &'a str,
    steps_left: Cell<usize>,
}

impl<'a> Walk<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, steps_left: Cell::new(STEPS + STEPS_PER_BYTE * text.len()) }
    }

    /// Where the preferred match ends, of those that begin at the start of a span and stay in it.
    pub fn end(&self, node: &Node, within: &Range<usize>) -> Result<Option<usize>> {
        let ends = self.reach(node, vec![within.start], Forward, within)?;
        Ok(preferred(ends.into_iter(), node.preference()))
    }

    pub fn spend(&self, steps: usize) -> Result<()> {
        let steps_left = self.steps_left.get().checked_sub(steps);
        self.steps_left.set(steps_left.ok_or_else(|| {
            Error::data("a regular expression takes too long on one value").hint("make it simpler")
        })?);
        Ok(())
    }

    fn reach(
        &self,
        node: &Node,
        mut places: Places,
        toward: Direction,
        within: &Range<usize>,
    ) -> Result<Places> {
        self.spend(places.len() + 1)?;
        if places.is_empty() {
            return Ok(places);
        }
        match node {
            Node::Character(set) => places.retain_mut(|at| {
                let next = match toward {
                    Forward => self.text[*at..within.end].chars().next(),
                    Backward => self.text[within.start..*at].chars().next_back(),
                };
                let Some(next) = next.filter(|it| set.contains(*it)) else { return false };
                *at = if toward == Forward { *at + next.len_utf8() } else { *at - next.len_utf8() };
                true
            }),
            Node::Anchor(anchor) => places.retain(|at| anchor.holds(self.text, *at)),
            Node::Look { toward, wanted, node } => {
                for at in std::mem::take(&mut places) {
                    let ends = self.reach(node, vec![at], *toward, &(0..self.text.len()))?;
                    places.extend((ends.is_empty() != *wanted).then_some(at));
                }
            }
            Node::Group(_, node) => return self.reach(node, places, toward, within),
            Node::Sequence(nodes) => return self.reach_all(nodes, places, toward, within),
            Node::Choice(nodes) => {
                let ends = nodes.iter().map(|it| self.reach(it, places.clone(), toward, within));
                return ends.process_results(|ends| ends.kmerge().dedup().collect());
            }
            Node::Repeat(node, times) => return self.repeat(node, *times, places, toward, within),
        }
        Ok(places)
    }

    fn reach_all(
        &self,
        nodes: &[Node],
        places: Places,
        toward: Direction,
        within: &Range<usize>,
    ) -> Result<Places> {
        let step = |places, node| self.reach(node, places, toward, within);
        match toward {
            Forward => nodes.iter().try_fold(places, step),
            Backward => nodes.iter().try_rfold(places, step),
        }
    }

    fn repeat(
        &self,
        node: &Node,
        times: Times,
        places: Places,
        toward: Direction,
        within: &Range<usize>,
    ) -> Result<Places> {
        let step = |places| self.reach(node, places, toward, within);
        let mut newest = (0..times.min).try_fold(places, |places, _| step(places))?;
        let mut reached = BTreeSet::from_iter(newest.iter().copied());
        for _ in times.min..times.max.unwrap_or(u32::MAX) {
            newest = step(newest)?;
            newest.retain(|at| reached.insert(*at));
            if newest.is_empty() {
                break;
            }
        }
        Ok(reached.into_iter().collect())
    }

    /// Notes what the groups in a node capture, given that it matches exactly this span.
    pub fn share(&self, node: &Node, span: Range<usize>, spans: &mut Spans) -> Result<()> {
        match node {
            Node::Group(number, node) => {
                spans[*number] = Some(span.clone());
                self.share(node, span, spans)
            }
            Node::Sequence(nodes) => self.share_in_turn(nodes, span, spans),
            Node::Choice(nodes) if node.captures() => {
                for node in nodes {
                    if self.fills(node, &span)? {
                        return self.share(node, span, spans);
                    }
                }
                Ok(())
            }
            Node::Repeat(part, times) if part.captures() => {
                let last = match times.min {
                    0 => self.last_of_any(part, *times, &span)?,
                    _ => self.last_of_some(part, *times, node.preference(), &span)?,
                };
                last.map_or(Ok(()), |start| self.share(part, start..span.end, spans))
            }
            _ => Ok(()),
        }
    }

    fn fills(&self, node: &Node, span: &Range<usize>) -> Result<bool> {
        Ok(self.reach(node, vec![span.start], Forward, span)?.last() == Some(&span.end))
    }

    /// Takes turns between a run of nodes that capture nothing and agree in what they prefer, which
    /// chooses as one, and the single node that ends that run.
    fn share_in_turn(
        &self,
        mut nodes: &[Node],
        mut span: Range<usize>,
        spans: &mut Spans,
    ) -> Result<()> {
        while nodes.iter().any(Node::captures) {
            let (mut longest, mut shortest) = (false, false);
            let ends_run = |node: &Node| {
                (longest, shortest) =
                    (longest || node.has(Longest), shortest || node.has(Shortest));
                node.captures() || (longest && shortest)
            };
            let (run, rest) = nodes.split_at(nodes.iter().position(ends_run).unwrap_or(0));
            let Some((node, after)) = rest.split_first() else { break };
            let start = self.divide(run, rest, &span)?;
            let end = self.divide(slice::from_ref(node), after, &(start..span.end))?;
            self.share(node, start..end, spans)?;
            (nodes, span.start) = (after, end);
        }
        Ok(())
    }

    /// Where the first nodes would have the second begin, in a span that they fill together.
    fn divide(&self, first: &[Node], second: &[Node], span: &Range<usize>) -> Result<usize> {
        let ends = self.reach_all(first, vec![span.start], Forward, span)?;
        if let [only] = ends[..] {
            return Ok(only);
        }
        let starts = self.reach_all(second, vec![span.end], Backward, span)?;
        meeting(ends, &starts, first.iter().find_map(Node::preference))
    }

    /// Where the last repetition begins, if there must be one. Those before it choose as one.
    fn last_of_some(
        &self,
        node: &Node,
        times: Times,
        preference: Option<Preference>,
        span: &Range<usize>,
    ) -> Result<Option<usize>> {
        let ends = self.repeat(node, times.less_one(), vec![span.start], Forward, span)?;
        let starts = self.reach(node, vec![span.end], Backward, span)?;
        meeting(ends, &starts, preference).map(Some)
    }

    /// Where the last repetition begins, if there may be none. Each chooses for itself in turn.
    fn last_of_any(
        &self,
        node: &Node,
        mut times: Times,
        span: &Range<usize>,
    ) -> Result<Option<usize>> {
        let preference = node.preference();
        if span.is_empty() {
            return Ok(
                (preference != Some(Shortest) && self.fills(node, span)?).then_some(span.start)
            );
        }
        let (mut start, mut starts) = (span.start, Places::new());
        loop {
            times = times.less_one();
            if times.max.is_some() || starts.is_empty() {
                starts = self.repeat(node, times, vec![span.end], Backward, span)?;
            }
            let mut ends = self.reach(node, vec![start], Forward, span)?;
            ends.retain(|end| *end > start);
            match meeting(ends, &starts, preference)? {
                end if end == span.end => return Ok(Some(start)),
                end => start = end,
            }
        }
    }
}

impl Times {
    fn less_one(self) -> Self {
        Self {
            min: self.min.saturating_sub(1),
            max: self.max.map(|it| it.saturating_sub(1)),
            ..self
        }
    }
}

fn preferred(
    mut ends: impl DoubleEndedIterator<Item = usize>,
    preference: Option<Preference>,
) -> Option<usize> {
    if preference == Some(Shortest) { ends.next() } else { ends.next_back() }
}

fn meeting(ends: Places, starts: &[usize], preference: Option<Preference>) -> Result<usize> {
    preferred(ends.into_iter().filter(|end| starts.binary_search(end).is_ok()), preference)
        .ok_or_else(|| Error::bug("the parts of a match don't meet"))
}
