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
