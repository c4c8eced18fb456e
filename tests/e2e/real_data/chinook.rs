//! Chinook goes from every database to every other, and then follows its changes.

use super::shared;
use crate::{
    database::{Database, Product},
    duckdb,
    mongodb::Detour,
    sandbox::Sandbox,
};

const PRODUCTS: [Product; 4] =
    [Product::Postgres, Product::MySql, Product::MariaDb, Product::Sqlite];

const TABLES: &str = "album artist customer employee genre invoice invoice_line media_type \
                      playlist playlist_track track";

/// Fills in each `{name}` as the Chinook script of a product spells it.
fn spelled(product: Product, sql: &str) -> String {
    let capital = |word: &str| word[..1].to_uppercase() + &word[1..];
    let name = |found: &regex::Captures| match product {
        Product::Postgres | Product::Sqlite => found[1].to_owned(),
        _ => format!("\"{}\"", found[1].split('_').map(capital).collect::<String>()),
    };
    regex::Regex::new(r"\{(\w+)\}").unwrap().replace_all(sql, name).into_owned()
}

fn chinook_goes_everywhere_from(from: Product) {
    let mut sandbox = Sandbox::new();
    let source = if from == Product::Sqlite {
        let (original, copy) = (chinook(Product::Postgres), Database::new(from));
        sandbox.ok(&format!("sync {} {}", original.url(), copy.url()));
        copy
    } else {
        chinook(from)
    };
    let targets = PRODUCTS.map(|product| (product, Database::new(product)));
    let number = |database: &Database, sql: &str| -> f64 {
        database.row(&spelled(from, sql)).parse().unwrap()
    };
    let mut sync_and_compare = |rows: f64, written: u64| {
        for (to, target) in &targets {
            let report =
                sandbox.ok(&format!("sync {} {} --format jsonl", source.url(), target.url()));
            let delivery: serde_json::Value =
                serde_json::from_str(report.lines().last().unwrap()).unwrap();
            assert_eq!(delivery["rows_written"], written, "to {to:?}");

            let count = |table| number(target, &format!("select count(*) from {{{table}}}"));
            assert_eq!(TABLES.split(' ').map(count).sum::<f64>(), rows, "to {to:?}");
            assert_eq!(count("invoice"), 412.0);
            assert_eq!(
                number(target, "select round(sum({total} * 100)) from {invoice}"),
                232_860.0
            );
            // Products print times and decimals in their own ways, and these tables have none.
            let comparable = if *to == from { TABLES } else { "artist customer playlist_track" };
            for table in comparable.split(' ') {
                let all = spelled(from, &format!("select * from {{{table}}} order by 1, 2"));
                assert!(target.rows(&all) == source.rows(&all), "`{table}` differs in {to:?}");
            }
        }
    };
    sync_and_compare(15_607.0, 15_607);
    source.execute(&spelled(
        from,
        "insert into {artist} values (1000, 'Sigur Rós');
         update {customer} set {company} = '', {fax} = null where {customer_id} <= 2;
         delete from {playlist_track} where {track_id} = 1",
    ));
    sync_and_compare(15_607.0 + 1.0 - 3.0, 1 + 2 + 3);
}

#[test]
#[ignore = "needs Postgres, MySQL, MariaDB and the shared data"]
fn chinook_from_postgres() {
    chinook_goes_everywhere_from(Product::Postgres);
}

#[test]
#[ignore = "needs Postgres, MySQL, MariaDB and the shared data"]
fn chinook_from_mysql() {
    chinook_goes_everywhere_from(Product::MySql);
}

#[test]
#[ignore = "needs Postgres, MySQL, MariaDB and the shared data"]
fn chinook_from_mariadb() {
    chinook_goes_everywhere_from(Product::MariaDb);
}

#[test]
#[ignore = "needs Postgres, MySQL, MariaDB and the shared data"]
fn chinook_from_sqlite() {
    chinook_goes_everywhere_from(Product::Sqlite);
}

/// A server's database with the Chinook music shop, as its own script creates it.
pub fn chinook(product: Product) -> Database {
    let script = if product == Product::Postgres { "postgres" } else { "mysql" };
    let script = fs_err::read_to_string(shared(&format!("chinook/{script}.sql"))).unwrap();
    let database = Database::new(product);
    // What comes before the first table drops and creates a database of a fixed name.
    database.execute(&script[script.find("CREATE TABLE").unwrap()..]);
    database
}

#[test]
#[ignore = "needs Postgres and the shared data"]
fn chinook_is_copied_value_for_value() {
    let (source, target) = (chinook(Product::Postgres), Database::postgres(""));
    let mut sandbox = Sandbox::new();
    sandbox.ok(&format!("sync {} {} --table 'public.*'", source.url(), target.url()));

    let tables = source.rows("select tablename from pg_tables where schemaname = 'public'");
    assert_eq!(tables.len(), 11);
    for table in tables {
        assert_eq!(target.digest(&table), source.digest(&table), "{table}");
        let columns = format!(
            "select attname, format_type(atttypid, atttypmod), attnotnull from pg_attribute
             where attrelid = '{table}'::regclass and attnum > 0 order by attnum"
        );
        assert_eq!(target.rows(&columns), source.rows(&columns));
    }
    assert_eq!(target.row("select count(*), sum(total) from invoice"), "412|2328.60");
}

#[test]
#[ignore = "needs Postgres, MySQL and the shared data"]
fn chinook_moves_in_one_command_with_its_schema_and_no_address() {
    let (source, target) = (chinook(Product::MySql), Database::postgres(""));
    let sandbox = Sandbox::new();
    let options =
        "-s mask.email=hash -s mask_secret=pepper -d names=snake_case -d copy_schema=true";
    let sync = format!("sync {} {} {options}", source.url(), target.url());
    sandbox.says(0, &sync);

    // Chinook's own script for Postgres has the same schema, in snake case.
    let expected = chinook(Product::Postgres);
    for catalog in [
        "select conrelid::regclass::text, pg_get_constraintdef(oid) from pg_constraint
         where contype in ('p', 'f') and connamespace = 'public'::regnamespace",
        "select tablename::text, substring(indexdef from 'USING.*') from pg_indexes where schemaname = 'public'",
    ] {
        let ours =
            format!("select * from ({catalog}) t (name) where name !~ '^_tablecast' order by 1, 2");
        assert_eq!(target.rows(&ours), expected.rows(&ours));
    }
    assert_eq!(target.row("select count(*), sum(total) from invoice"), "412|2328.60");
    assert_eq!(
        target.row("select count(distinct email) from customer where email ~ '^[0-9a-f]{64}$'"),
        "59"
    );

    source.execute(r#"update "Customer" set "Email" = 'new@example.org' where "CustomerId" = 1"#);
    sandbox.says(0, &sync);
    sandbox.says(0, &format!("{sync} --verify --source"));
    let addresses =
        source.rows(r#"select "Email" from "Customer" union select "Email" from "Employee""#);
    let stored = sandbox.store_text();
    assert!(addresses.len() == 67 && stored.contains("Gonçalves"));
    assert_eq!(addresses.iter().find(|address| stored.contains(*address)), None);
}

#[test]
#[ignore = "needs Postgres, MongoDB and the shared data"]
fn chinook_comes_back_from_mongodb() {
    let it = Detour::new(chinook(Product::Postgres));
    let columns = "select table_name, column_name, data_type, character_maximum_length,
                       numeric_precision, numeric_scale, is_nullable
                   from information_schema.columns
                   where table_schema = 'public' and table_name not like '%tablecast%'
                   order by table_name, ordinal_position";
    let changes = "insert into artist values (1000, 'Sigur Rós');
                   update customer set company = '', fax = null where customer_id <= 2;
                   delete from playlist_track where track_id = 1";
    for change in ["select 1", changes] {
        it.source.execute(change);
        it.there("");
        it.back("");
        for table in TABLES.split(' ') {
            assert_eq!(it.target.digest(table), it.source.digest(table), "{table}");
        }
        assert_eq!(it.target.rows(columns), it.source.rows(columns));
    }
}

#[test]
#[ignore = "needs Postgres, DuckDB, Python and the shared data"]
fn chinook_goes_to_duckdb_and_back() {
    let (source, copy) = (chinook(Product::Postgres), Database::postgres(""));
    let mut sandbox = duckdb::sandbox();
    for change in [
        "select 1",
        "insert into artist values (1000, 'Sigur Rós');
         update invoice set total = total + 0.01, billing_state = '' where invoice_id <= 2;
         delete from playlist_track where track_id = 1",
    ] {
        source.execute(change);
        sandbox.ok(&format!("sync {} duckdb://w.duckdb", source.url()));
        sandbox.ok(&format!("sync duckdb://w.duckdb {}", copy.url()));
        let sales = "select count(*), sum(total), max(invoice_date) from invoice";
        assert_eq!(duckdb::row(&sandbox, sales), source.row(sales));
        for table in TABLES.split(' ') {
            assert_eq!(copy.digest(table), source.digest(table), "{table}");
        }
    }
}
