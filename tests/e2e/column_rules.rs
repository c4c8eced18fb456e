//! `exclude_columns` and `mask`: what is hidden reaches nothing, and the table stays whole.

use crate::{
    database::{Database, Product, on_every_product},
    sandbox::assert_transcript,
};

const PEOPLE: &str = "
    create table people (email varchar(60) primary key, ssn varchar(11), phone varchar(20) not null,
        age int, api_token varchar(20), n int not null);
    insert into people values
        ('what do ya want for nothing?', '078-05-1120', '555-0100', 41, 'tok-first', 1),
        ('bo@example.org', null, '555-0101', null, 'tok-second', 2)";

const RULES: &str = "-s mask.EMAIL=hash -s mask_secret=Jefe -s table.people.mask.phone=null \
    -s mask.age.constant=0 -s exclude_columns=people.ssn,*_token";

/// The second test case of RFC 4231.
const KNOWN_HASH: &str = "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843";

fn hidden_values_reach_nothing_and_the_key_and_cursor_stay(product: Product) {
    let (sandbox, source, target) = Database::pair(product, PEOPLE);
    let sync = format!("sync ${{SOURCE}} ${{TARGET}} --cursor n -s sweep=true {RULES}");
    sandbox.says(0, &sync);
    assert_eq!(target.row("select * from people where n = 1"), format!("{KNOWN_HASH}|∅|0|1"));
    source.execute(
        "update people set n = 3 where n = 1; delete from people where n = 2;
         insert into people values ('cy@example.org', '219-09-9999', '555-0102', 7, 'tok-third', 3)",
    );
    assert!(sandbox.says(0, &sync).contains("2 rows read, 3 written"));
    assert!(sandbox.says(0, &sync).contains("nothing new, 0 rows read"));
    sandbox.says(0, &format!("{sync} --verify --source"));
    assert_eq!(target.row("select count(distinct email), min(n), max(age) from people"), "2|3|0");
    assert!(sandbox.store_has(KNOWN_HASH));
    for hidden in ["for nothing", "@example.org", "078-05", "219-09", "555-01", "tok-", "Jefe"] {
        assert!(!sandbox.store_has(hidden), "{hidden}");
    }

    let rotated = sync.replace("Jefe", "another");
    assert!(sandbox.says(1, &rotated).contains("its mask or the secret has changed"));
    sandbox.says(0, &format!("{rotated} --reread people"));
    assert_eq!(target.rows("select email from people").len(), 2);
    assert!(target.rows(&format!("select n from people where email = '{KNOWN_HASH}'")).is_empty());
}

on_every_product!(hidden_values_reach_nothing_and_the_key_and_cursor_stay);

#[test]
fn a_rule_that_would_leak_or_break_the_table_is_refused() {
    let (mut sandbox, source, _target) = Database::pair(Product::Sqlite, PEOPLE);
    for options in [
        "-s mask.email=hash",
        "-s mask.email=hash -s mask_secret=",
        "-s mask.emial=hash -s mask_secret=key",
        "-s exclude_columns=email",
        "-s mask.e*=null",
        "-s exclude_columns=n --cursor n",
        "-s mask.age.constant=old",
        "-s mask.age=blur",
    ] {
        let (status, _) = sandbox.run(&format!("sync ${{SOURCE}} ${{TARGET}} {options}"));
        assert_ne!(status, Some(0), "{options}");
    }
    sandbox.ok("sync ${SOURCE} ${TARGET} -s exclude_columns=*_secret");
    sandbox.remark("a date of birth is no date");
    source.execute(
        "create table births (id int primary key, day date);
         insert into births values (1, '1984-02-03'), (2, 'around 1984')",
    );
    sandbox.exits(1, "sync ${SOURCE} ${TARGET} --table births -s mask.day=hash -s mask_secret=key");
    assert!(!sandbox.store_has("1984") && !sandbox.transcript().contains("1984"));
    assert_transcript!(sandbox);
}

#[test]
fn a_quarantine_has_only_masked_rows() {
    let (mut sandbox, _source, _target) = Database::pair(Product::Sqlite, PEOPLE);
    sandbox.set("SALT", "pepper");
    sandbox.write(
        "tablecast.toml",
        r#"[publisher.crm.source]
        url = "${SOURCE}"
        mask = { "*.email" = "hash", phone = { constant = "none" } }
        mask_secret = { env = "SALT" }
        [[table.people.check]]
        not_null = ["age"]
        on_failure = "quarantine""#,
    );
    sandbox.ok("run");
    assert!(sandbox.query("select raw from people_quarantine").concat().contains("tok-second"));
    assert!(!sandbox.store_has("example.org") && !sandbox.store_has("555-01"));
}

#[test]
fn a_renamed_column_is_noticed_while_other_tables_are_left_out() {
    let (sandbox, source, _target) = Database::pair(Product::Sqlite, PEOPLE);
    source.execute("create table other (id int primary key, n int)");
    let sync = "sync ${SOURCE} ${TARGET} --cursor n -s mask.phone=null";
    sandbox.says(0, sync);
    sandbox.says(0, &format!("{sync} --reread other --since 0"));
    source.execute("alter table people rename column phone to mobile");
    assert!(sandbox.says(1, &format!("{sync} --reread people --since 0")).contains("`phone`"));
    assert!(!sandbox.store_has("555-01"));
}

#[test]
fn a_renamed_column_is_noticed_though_its_rule_matches_another_table() {
    let (sandbox, source, _target) = Database::pair(Product::Sqlite, PEOPLE);
    source.execute("create table other (id int, phone text)");
    let sync = "sync ${SOURCE} ${TARGET} -s mask.phone=null";
    sandbox.says(0, sync);
    source.execute(
        "alter table people rename column phone to mobile; alter table other add note text",
    );
    assert!(sandbox.says(1, sync).contains("`phone` is gone, and may be the new `mobile`"));
    let said = sandbox.says(0, &format!("{sync} -s mask.mobile=null"));
    assert!(said.contains("the new column `note`, which no rule hides"), "{said}");
    assert!(!sandbox.store_has("555-01"));
}

#[test]
fn a_repair_does_not_store_an_excluded_column_under_its_new_name() {
    let (sandbox, source, _target) = Database::pair(Product::Sqlite, PEOPLE);
    let sync = "sync ${SOURCE} ${TARGET} -s 'exclude_columns=*phone'";
    sandbox.says(0, sync);
    source.execute("alter table people rename column phone to mobile");
    assert!(sandbox.says(1, sync).contains("may be the new `mobile`"));
    let said = sandbox.says(2, &format!("{sync} --verify --source --repair"));
    assert!(said.contains("may be the new `mobile`"), "{said}");
    assert!(!sandbox.store_has("555-01"));
}
