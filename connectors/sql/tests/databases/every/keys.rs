//! Keys that the table tells apart, and a target doesn't.

use crate::prelude::*;

const KEYED: &str = "*k text; n int32";

async fn a_later_key_never_overwrites_an_earlier_one<P: Product>() {
    let blind = P::KIND.pick([
        "citext",
        "varchar(9) collate utf8mb4_general_ci",
        "varchar(9) collate utf8mb4_general_ci",
        "text collate nocase",
    ]);
    for (ty, [first, second]) in [(blind, ["ab", "AB"]), ("int", ["7", "007"])] {
        for mode in [Mode::Mirror, Mode::Upsert, Mode::History] {
            let to =
                Warehouse::<P>::new(P::KIND.pick(["create extension citext", "", "", ""])).await;
            to.db.execute(&create::<P>(&format!("k {ty}, n int"), "k", mode)).await;
            let (first_row, second_row) = (format!("{first}|1"), format!("{second}|2"));
            to.deliver(mode, [table("t", KEYED, &[&first_row])]).await;
            let both = table("t", KEYED, &[&first_row, &second_row]);
            let changed = both.clone().with_content(changed(KEYED, [&[&second_row], &[], &[]]));
            for delivery in [both, changed] {
                let error = to.refuse(mode, [delivery]).await;
                let words = error.message().split([' ', ',']).collect_vec();
                assert!(words.contains(&first) && words.contains(&second), "{mode} {ty}: {error}");
            }
            assert_eq!(to.db.rows("select k, n from t").await, [first_row]);
        }
    }
}

async fn a_row_that_another_wrote_is_pointed_out<P: Product>() {
    let to = Warehouse::<P>::new("").await;
    to.deliver(Mode::Mirror, [table("t", KEYED, &["a|1", "b|1"])]).await;
    assert_eq!(
        to.deliver(Mode::Mirror, [changes("t", KEYED, [&["c|1"], &[], &[]])]).await,
        NOTHING
    );
    to.db.execute("insert into t values ('d', 0); delete from t where k = 'a'").await;
    let said = to.deliver(Mode::Mirror, [changes("t", KEYED, [&["d|1"], &[], &["a|1"]])]).await;
    assert!(said.concat().contains("something else writes to it"), "{said:?}");
    assert_eq!(to.all("t").await, ["b|1", "c|1", "d|1"]);
}

on_every_database!(
    a_later_key_never_overwrites_an_earlier_one,
    a_row_that_another_wrote_is_pointed_out,
);
