//! Deliveries to Delta Lake, killed at random moments, lose and double nothing.

use crate::{
    database::Database,
    kills::{APPEND, Workload, kill_repeatedly},
    sandbox::Sandbox,
};

/// The Delta table is read back into Postgres after each round.
fn into_delta(workload: Workload) {
    let (source, copy) = (Database::postgres(""), Database::postgres(""));
    let (writer, reader) = (Sandbox::new(), Sandbox::new());
    let read_back = format!("sync '{}' {}", writer.path("lake/t").display(), copy.url());
    kill_repeatedly(&writer, &source, "lake/ -d format=delta", workload, || {
        reader.says(0, &read_back);
        [source.digest("t"), copy.digest("t")]
    });
}

#[test]
#[ignore = "needs Postgres"]
fn kills_of_an_append() {
    into_delta(APPEND);
}

#[test]
#[ignore = "needs Postgres"]
fn kills_of_a_partitioned_mirror() {
    into_delta(Workload {
        create: "create table t (id serial primary key, round int, part int)",
        flags: "-d partition_by=part",
        change: |round| {
            format!(
                "delete from t where id % 11 = {round} % 11;
                 update t set part = {round} % 3 where id % 7 = {round} % 7;
                 insert into t (round, part) select {round}, i % 3 from generate_series(1, 100) i"
            )
        },
    });
}
