//! Targets whose triggers have a say.

use crate::prelude::*;

const ROWS: &str = "*id int32; n int32";

async fn a_row_that_a_trigger_drops_is_not_counted<P: Product>() {
    let trigger = match P::KIND {
        Kind::Sqlite => "when new.id = 2 begin select raise(ignore); end",
        _ => "for each row when (new.id = 2) execute function pass_over()",
    };
    let function = "create function pass_over() returns trigger language plpgsql
        as 'begin return null; end'";
    for mode in [Mode::Mirror, Mode::Upsert, Mode::Replace, Mode::Append, Mode::History] {
        let to = Warehouse::<P>::new(P::KIND.pick([function, "", "", ""])).await;
        to.db.execute(&create::<P>("id int, n int", "id", mode)).await;
        to.db.execute(&format!("create trigger picky before insert on t {trigger}")).await;
        let delivery = to.delivery(mode, [table("t", ROWS, &["1|1", "2|2"])]).await;
        to.destination.deliver(delivery.clone()).await.unwrap();
        let said = delivery.notices().all().concat();
        assert!(said.contains("has only 1 of 2 row(s) as they were sent"), "{mode}: {said}");
        assert_eq!(delivery.skipped(), 1, "{mode}");
    }
}

async fn a_value_that_a_trigger_changes_is_pointed_out<P: Product>() {
    let mysql = "create trigger cap before insert on t for each row set new.n = least(new.n, 5)";
    let trigger = P::KIND.pick([
        "create function cap() returns trigger language plpgsql
            as 'begin new.n = least(new.n, 5); return new; end';
        create trigger cap before insert on t for each row execute function cap()",
        mysql,
        mysql,
        "create trigger cap after insert on t begin update t set n = min(n, 5); end",
    ]);
    for mode in [Mode::Mirror, Mode::Upsert, Mode::Replace, Mode::Append, Mode::History] {
        let keyed = if mode == Mode::Append { Mode::Mirror } else { mode };
        let to = Warehouse::<P>::new(&create::<P>("id int, n int", "id", keyed)).await;
        to.db.execute(trigger).await;
        let said = to.deliver(mode, [table("t", ROWS, &["1|1", "2|9"])]).await.concat();
        assert!(said.contains("has only 1 of 2 row(s) as they were sent"), "{mode}: {said}");
    }
}

// A trigger of MySQL can't drop a row.
on!([#[ignore = "needs Postgres"] postgres: Postgres, sqlite: Sqlite]:
    a_row_that_a_trigger_drops_is_not_counted);
on_every_database!(a_value_that_a_trigger_changes_is_pointed_out);
