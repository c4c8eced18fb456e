//! The checks for a destination.

use super::{
    Hook, hook,
    report::{Check, Report, Stop, Verdict, given, require, succeed},
    round_trip::{self, Carrier, Trip},
    sample::{Row, Sample, difference, labelled, require_same},
    secrecy::Transcript,
    target::{Target, cut_short},
};
use crate::{Batches, Delivery, Destination, ErrorKind, Mode, Result, TableDelivery, VersionId};

/// Checks a [`Destination`] against its contract and its [`Abilities`](crate::Abilities).
///
/// ```no_run
/// # use tablecast_core::{Destination, kit::DestinationKit};
/// # async fn test(destination: impl Destination) {
/// DestinationKit::new(destination).run().await.assert_passed();
/// # }
/// ```
#[must_use]
pub struct DestinationKit<'a> {
    pub(super) destination: Box<dyn Destination>,
    pub(super) read_back: Option<Hook<'a, (TableDelivery, Mode), Batches>>,
    secret: Option<(String, Box<dyn Destination>)>,
}

impl<'a> DestinationKit<'a> {
    /// `destination` points at an empty place, such as a new folder or database. The kit leaves
    /// its tables there.
    pub fn new(destination: impl Destination) -> Self {
        Self { destination: Box::new(destination), read_back: None, secret: None }
    }

    /// Stands in for [`Destination::read_back`], for a destination that has none.
    pub fn read_back(
        self,
        read: impl AsyncFn(&TableDelivery, Mode) -> Result<Batches> + 'a,
    ) -> Self {
        let read = hook(async move |(table, mode)| read(&table, mode).await);
        Self { read_back: Some(read), ..self }
    }

    /// Gives a destination that holds `secret` and fails, as with a wrong password.
    pub fn secret(self, secret: impl Into<String>, failing: impl Destination) -> Self {
        Self { secret: Some((secret.into(), Box::new(failing))), ..self }
    }

    /// Runs every check that applies.
    pub async fn run(self) -> Report {
        let mut report = Report::new();
        round_trip::run(&self, &mut report).await;
        for &mode in Mode::ALL {
            report.run(Check::Mode(mode), self.mode(mode)).await;
        }
        report.run(Check::NoRows, self.in_each_mode("no_rows", no_rows)).await;
        report.run(Check::NothingNew, self.in_each_mode("nothing_new", nothing_new)).await;
        report
            .run(Check::Repeat, self.in_each_mode("repeat", async |it| self.repeat(it).await))
            .await;
        report
            .run(
                Check::LostAnswer,
                self.in_each_mode("lost", async |it| self.lost_answer(it).await),
            )
            .await;
        report.run(Check::ExactlyOnce, self.exactly_once()).await;
        report.run(Check::Halfway, self.in_each_mode("halfway", halfway)).await;
        report.run(Check::Plan, self.plan()).await;
        report.run(Check::Secrets, self.secrets()).await;
        report
    }

    fn first_mode(&self) -> Verdict<Mode> {
        let mode = self.destination.abilities().modes().first().copied();
        mode.ok_or_else(|| Stop::Broken("it declares no mode".to_owned()))
    }

    fn target(&self, check: &str, mode: Mode) -> Result<Target<'_>> {
        Ok(Target::new(self, mode, &Sample::plain(&format!("kit_{check}_{mode}"), Vec::new())?))
    }

    async fn in_each_mode(&self, check: &str, run: impl AsyncFn(Trial<'_>) -> Verdict) -> Verdict {
        let mut notes = Vec::new();
        for &mode in self.destination.abilities().modes() {
            notes.extend(run(Trial { target: self.target(check, mode)?, mode }).await?);
        }
        Ok(notes)
    }

    async fn mode(&self, mode: Mode) -> Verdict {
        let declared = self.destination.abilities().modes().contains(&mode);
        given(declared.then_some(()), "the destination doesn't declare it")?;
        let mut target = self.target("mode", mode)?;
        target.advance("a first delivery", first()).await?;
        target.advance("a delivery of changes", second(mode)).await?;
        let back =
            if mode == Mode::Append { labelled(9..=9, "new") } else { labelled(1..=1, "old") };
        target.advance("a third delivery", [second(mode), back].concat()).await?;

        if !mode.needs_key() {
            let mut twins = Sample::plain(&format!("kit_no_key_{mode}"), Vec::new())?;
            twins.schema = twins.schema.select(&[0, 1]);
            let mut target = Target::new(self, mode, &twins);
            for copies in [2, 3] {
                target.advance("equal rows with no key", vec![first(); copies].concat()).await?;
            }
        }
        Ok(Vec::new())
    }

    async fn repeat(&self, Trial { mut target, mode }: Trial<'_>) -> Verdict {
        let exactly_once = self.destination.abilities().is_exactly_once();
        for rows in [first(), second(mode)] {
            let table = target.advance("a delivery", rows).await?;
            let again = target.send(&table).await;
            if !exactly_once {
                succeed(format!("in mode `{mode}`, a repeated delivery"), again)?;
            }
            if mode == Mode::Append && !exactly_once {
                let mut found = target.read(&table).await?;
                let count = found.len();
                found.sort();
                found.dedup();
                require_same("after a repeated `append`, the target", target.expected(), &found)?;
                if found.len() < count {
                    return Ok(vec![
                        "a repeated `append` doubles rows, as at-least-once may".into(),
                    ]);
                }
            }
            target.require_unchanged("a repeated delivery", &table).await?;
        }
        Ok(Vec::new())
    }

    /// The engine asks what is held, or else makes the delivery again, before it sends a later one.
    async fn lost_answer(&self, Trial { mut target, mode }: Trial<'_>) -> Verdict {
        target.advance("a first delivery", first()).await?;
        let lost = target.advance("a delivery whose answer is lost", second(mode)).await?;
        if self.destination.abilities().is_exactly_once() {
            self.require_holds("after an answer was lost", &lost, Some(lost.version())).await?;
        } else if mode == Mode::Append {
            // It may double rows, which the check of repeats reports.
            return Ok(Vec::new());
        } else {
            succeed(format!("in mode `{mode}`, making it again"), target.send(&lost).await)?;
        }
        let later = match mode {
            Mode::Append => [second(mode), labelled(9..=9, "late")].concat(),
            _ => first(),
        };
        target.advance("a later version, after a lost answer", later).await?;
        Ok(Vec::new())
    }

    async fn exactly_once(&self) -> Verdict {
        let declared = self.destination.abilities().is_exactly_once();
        given(declared.then_some(()), "the destination is at-least-once")?;
        self.in_each_mode("once", async |Trial { mut target, mode }| {
            let step = target.next(first())?;
            self.require_holds("before any delivery", &step.table, None).await?;
            let old = target.take("a first delivery", step).await?.version();
            let table = target.advance("a delivery of changes", second(mode)).await?;
            let version = Some(table.version());
            self.require_holds("after a delivery", &table, version).await?;

            let step = target.next([second(mode), labelled(20..=29, "late")].concat())?;
            for held in [None, Some(old), Some(VersionId::random())] {
                let sent = target.send(&step.table.clone().with_held(held)).await;
                require(
                    sent.as_ref().is_err_and(|error| error.kind() == ErrorKind::Transient),
                    format!(
                        "in mode `{mode}`, a stale `held` gave {sent:?}, not a transient error"
                    ),
                )?;
                target.require_unchanged("a stale delivery", &table).await?;
            }
            if target.send(&cut_short(&step.table)).await.is_err() {
                self.require_holds("after deliveries that failed", &table, version).await?;
            }
            Ok(Vec::new())
        })
        .await
    }

    async fn require_holds(
        &self,
        when: &str,
        table: &TableDelivery,
        version: Option<VersionId>,
    ) -> Verdict<()> {
        let asked = [(table.table().clone(), table.name().to_owned())];
        let held = succeed("`holds`", self.destination.holds(&asked).await)?.remove(table.table());
        require(held == version, format!("{when}, `holds` says {held:?}, not {version:?}"))
    }

    async fn plan(&self) -> Verdict {
        let mode = self.first_mode()?;
        let mut target = self.target("plan", mode)?;
        for rows in [first(), second(mode)] {
            let step = target.next(rows)?;
            let delivery = Delivery::new(mode, [step.table.clone()]);
            succeed("`plan`", self.destination.plan(delivery).await)?;
            target.require_unchanged("a plan", &step.table).await?;
            target.take("the delivery that was planned", step).await?;
        }
        Ok(Vec::new())
    }

    async fn secrets(&self) -> Verdict {
        let (secret, failing) = given(self.secret.as_ref(), "no `secret` was given")?;
        let mode = self.first_mode()?;
        let table = self.target("secrets", mode)?.next(first())?.table;
        let delivery = Delivery::new(mode, [table.clone()]);
        let asked = [(table.table().clone(), table.name().to_owned())];
        let mut transcript = Transcript::default();
        for destination in [failing, &self.destination] {
            transcript.hear("the fingerprint", &destination.fingerprint().await);
        }
        transcript.hear("the answer of `holds`", &failing.holds(&asked).await);
        transcript.hear("the plan", &failing.plan(delivery.clone()).await);
        transcript.hear("the error of `deliver`", &failing.deliver(delivery.clone()).await);
        let read = failing.read_back(&table, mode).await;
        transcript.hear("the error of `read_back`", &read.map(drop));
        transcript.hear("a notice", &Ok(delivery.notices().all()));
        transcript.verdict(secret)
    }
}

impl Carrier for DestinationKit<'_> {
    async fn carry(&self, sample: &Sample) -> Verdict<Trip> {
        let target = Target::new(self, self.first_mode()?, sample);
        let table = target.next(sample.rows.clone())?.table;
        match target.send(&table).await {
            Ok(()) => target.read(&table).await.map(Trip::Arrived),
            Err(error) => Ok(Trip::Refused(error)),
        }
    }
}

/// A new target, and the mode to try on it.
struct Trial<'a> {
    target: Target<'a>,
    mode: Mode,
}

fn first() -> Vec<Row> {
    labelled(1..=6, "old")
}

/// After [`first`], two rows are new. Unless the table is appended to, two change and two go.
fn second(mode: Mode) -> Vec<Row> {
    match mode {
        Mode::Append => [first(), labelled(7..=8, "new")].concat(),
        _ => [labelled(3..=4, "old"), labelled(5..=8, "new")].concat(),
    }
}

async fn no_rows(Trial { mut target, mode }: Trial<'_>) -> Verdict {
    target.advance("a first delivery of no rows", Vec::new()).await?;
    target.advance("rows for an empty target", first()).await?;
    if mode != Mode::Append {
        target.advance("a version with no rows", Vec::new()).await?;
    }
    Ok(Vec::new())
}

async fn nothing_new(Trial { mut target, .. }: Trial<'_>) -> Verdict {
    target.advance("a first delivery", first()).await?;
    target.advance("a version with the same rows", first()).await?;
    Ok(Vec::new())
}

async fn halfway(Trial { mut target, mode }: Trial<'_>) -> Verdict {
    for rows in [first(), second(mode)] {
        let step = target.next(rows)?;
        let sent = target.send(&cut_short(&step.table)).await;
        require(sent.is_err(), format!("in mode `{mode}`, rows that broke off gave `Ok`"))?;
        if difference(&step.expected, &target.read(&step.table).await?).is_some() {
            target.require_unchanged("a delivery that failed", &step.table).await?;
        }
        target.take("the retry of a delivery that failed", step).await?;
    }
    Ok(Vec::new())
}
