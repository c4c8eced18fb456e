//! Targets that other tables inherit from.

use super::*;

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_parent_is_written_and_read_back_without_its_heirs() {
    for (columns, mode) in [("id int32", Mode::Replace), ("*id int32", Mode::Mirror)] {
        let setup = "create table par (id int primary key); create table kid () inherits (par)";
        let to = Warehouse::new(setup).await;
        to.deliver(mode, [table("kid", columns, &["2"]), table("par", columns, &["1"])]).await;
        let parent = table("par", columns, &["2", "3"]);
        to.deliver(mode, [parent.clone()]).await;
        to.assert_reads_back(&parent).await;
        to.deliver(mode, [table("par", columns, &["3"])]).await;
        assert_eq!([to.all("only par").await, to.all("kid").await], [["3"], ["2"]]);
    }
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn heirs_are_partitions_only_where_a_trigger_hands_them_the_rows() {
    for (body, expected) in [
        ("return new", ["1|b", "9|the heir's"].as_slice()),
        ("insert into public.kid select new.*; return null", &["1|b"]),
    ] {
        let to = Warehouse::new(&format!(
            "create table par (id int primary key, v text); create table kid () inherits (par);
            insert into par values (5, 'stray'); insert into kid values (9, 'the heir''s');
            create function f() returns trigger language plpgsql as 'begin {body}; end';
            create trigger f before insert on par for each row execute function f()"
        ))
        .await;
        for (mode, row) in [(Mode::Replace, "1|a"), (Mode::Upsert, "1|b")] {
            let said = to.deliver(mode, [table("par", "*id int32; v text", &[row])]).await;
            assert_eq!(said, NOTHING);
        }
        assert_eq!(to.all("par").await, expected);
    }
}
