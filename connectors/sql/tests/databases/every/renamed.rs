//! A hidden column that is renamed stops the read, though its rule still matches another.

use tablecast_core::{State, TableRequest};
use tablecast_sql::Mask;

use crate::prelude::*;

const TOKENS: &str = "
    create table t (c int primary key, api_token text, web_token text);
    insert into t values (1, 'hush', 'hush')";

const RENAME: &str = "alter table t rename column api_token to api_key";

/// It has no stored columns, as behind a publisher's body.
fn resuming(state: &Option<State>) -> ReadRequest {
    ReadRequest::default().with_any_table(TableRequest::default().with_state(state.clone()))
}

async fn a_renamed_column_is_read_only_with_a_rule_or_from_the_start<P: Product>() {
    for (is_excluded, has_cursor) in [(true, false), (true, true), (false, false), (false, true)] {
        let database = Scratch::<P>::new(TOKENS).await;
        let source = if has_cursor { database.source().cursor("c") } else { database.source() };
        let source = match is_excluded {
            true => source.exclude_columns(["*_token"]),
            false => source.mask("*_token", Mask::Null),
        };
        let state = read_one(&source, ReadRequest::default()).await.unwrap().state;
        database.execute("alter table t add column note text").await;
        let state = read_one(&source, resuming(&state)).await.unwrap().state;

        database.execute(RENAME).await;
        let error = read_one(&source, resuming(&state)).await.unwrap_err();
        assert_says(&error, "`api_token` is gone, and may be the new `api_key`");
        let ruled = source.clone().exclude_columns(["api_key"]);
        let read = read_one(&ruled, resuming(&state)).await.unwrap();
        assert!(read.schema.column("api_key").is_none());
        let read = read_one(&source, ReadRequest::default()).await.unwrap();
        assert!(read.rows[0].starts_with("1|hush|"), "{:?}", read.rows);
    }
}

on_every_database!(a_renamed_column_is_read_only_with_a_rule_or_from_the_start);

#[tokio::test]
async fn a_whole_table_that_hides_nothing_or_appends_has_no_state() {
    let database = Scratch::<Sqlite>::new(TOKENS).await;
    let (plain, hiding) = (database.source(), database.source().exclude_columns(["*_token"]));
    assert_eq!(read_one(&plain, ReadRequest::default()).await.unwrap().state, None);
    let appending = TableRequest::default().with_appends(true);
    let read = read_one(&hiding, ReadRequest::default().with_any_table(appending)).await;
    assert_eq!(read.unwrap().state, None);
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_logged_table_that_has_lost_its_state_takes_no_new_column_on_trust() {
    let database = Scratch::<Postgres>::new(TOKENS).await;
    let source = database.source().exclude_columns(["*_token"]).cdc(true);
    let stored = read_one(&source, ReadRequest::default()).await.unwrap().schema;
    let request =
        ReadRequest::default().with_any_table(TableRequest::default().with_previous(stored));
    assert_eq!(read_one(&source, request.clone()).await.unwrap().rows, ["1"]);
    database.execute(RENAME).await;
    let error = read_one(&source, request).await.unwrap_err();
    assert_says(&error, "an excluded column may be the new `api_key`");
}
