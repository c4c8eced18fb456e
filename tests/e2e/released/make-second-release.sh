#!/usr/bin/env bash
# Makes `second-release/`: run it there with that release, when it has only the project file and the model.
set -euo pipefail
export MASK_SECRET=dummy-secret-of-the-second-release

shop() { python3 -c 'import sqlite3, sys; sqlite3.connect("shop.db").executescript(sys.argv[1])' "$1"; }

mkdir -p inbox/day=2026-01-0{1,2}
echo '{"page": "/", "from": {"city": "Lund"}}' >inbox/day=2026-01-01/1.jsonl
shop "create table customers (id integer primary key, region text not null, email text, password text, JoinedIn integer);
      create table orders (id integer primary key, customer integer not null references customers, total decimal(12,2) not null,
                           changed integer not null);
      create index by_customer on orders (customer);
      insert into customers values (1, 'north', 'a@example.com', 'x', 2024), (2, 'south', 'c@example.com', 'y', 2025);
      insert into orders values (1, 1, 20.00, 1), (2, 1, 12.50, 2), (3, 2, 99.90, 3), (4, 2, 5.00, 4)"
tablecast run

echo '{"page": "/tea", "from": {"city": "Xian"}}' >inbox/day=2026-01-02/2.jsonl
shop "update orders set total = 25.00, changed = 5 where id = 1; delete from orders where id = 2"
tablecast run
tablecast pause paused

for table in customers orders revenue visits; do
    for version in $(tablecast versions "$table" --format csv | tail -n +2 | cut -d, -f1); do
        echo "$table@$version"
        tablecast sql "select * from \"$table@$version\"" --format jsonl
    done
done >versions.txt
rm -r store/catalog.work
