-- What Tablecast knows beyond the lake. Times are microseconds since 1970, sets of row ids are
-- 64-bit Roaring bitmaps, and the columns marked JSON hold the Rust type that is named.

CREATE TABLE tablecast_format (version BIGINT NOT NULL);

-- One row: the newest lake snapshot that we made. Any later one is another program's.
CREATE TABLE tablecast_last_snapshot (snapshot_id BIGINT NOT NULL, time BIGINT NOT NULL);

-- Lake names are unique ignoring case, so the true names are kept here.
CREATE TABLE tablecast_collection (name VARCHAR PRIMARY KEY, schema_id BIGINT NOT NULL);

CREATE TABLE tablecast_table (
    table_id BIGINT PRIMARY KEY,
    name VARCHAR NOT NULL UNIQUE,
    producer VARCHAR NOT NULL,
    head BIGINT NOT NULL,
    next_row_id BIGINT NOT NULL
);

CREATE TABLE tablecast_layout (
    table_id BIGINT NOT NULL,
    layout_id BIGINT NOT NULL, -- the snapshot that brought it in
    layout VARCHAR NOT NULL, -- JSON: Layout
    PRIMARY KEY (table_id, layout_id)
);

CREATE TABLE tablecast_version (
    table_id BIGINT NOT NULL,
    number BIGINT NOT NULL,
    version_id VARCHAR NOT NULL UNIQUE,
    snapshot_id BIGINT NOT NULL, -- where the lake lists its files; compaction moves it on
    time BIGINT NOT NULL,
    kind VARCHAR NOT NULL,
    layout_id BIGINT NOT NULL,
    row_count BIGINT NOT NULL,
    inserted BIGINT NOT NULL,
    updated BIGINT NOT NULL,
    deleted BIGINT NOT NULL,
    added_ids BYTEA NOT NULL,
    state VARCHAR NOT NULL, -- JSON: the producer's Slots, which a rollback restores, unless patched
    restores BIGINT, -- for a rollback, the number of the version that it brought back
    updated_ids BYTEA, -- those of added_ids that replace a row of their key, if that was recorded
    outdated_ids BYTEA, -- the rows that they replace
    state_patch BYTEA, -- its state, compressed against that of the next version
    rows_since BIGINT, -- the first version of a run of them with the very same rows
    PRIMARY KEY (table_id, number)
);
CREATE INDEX tablecast_version_snapshot ON tablecast_version (snapshot_id);
CREATE INDEX tablecast_version_table_snapshot ON tablecast_version (table_id, snapshot_id);
CREATE INDEX tablecast_version_time ON tablecast_version (table_id, time);

-- The ids of a data file's rows, ascending with their positions.
CREATE TABLE tablecast_data_file (
    data_file_id BIGINT PRIMARY KEY, row_ids BYTEA NOT NULL, checksum BIGINT
);

CREATE TABLE tablecast_delete_file (delete_file_id BIGINT PRIMARY KEY, checksum BIGINT);

-- The rows that a snapshot deleted from a data file. A checkpoint has all those before it too.
CREATE TABLE tablecast_deleted_rows (
    data_file_id BIGINT NOT NULL,
    snapshot_id BIGINT NOT NULL,
    is_checkpoint BOOLEAN NOT NULL,
    row_ids BYTEA NOT NULL,
    PRIMARY KEY (data_file_id, snapshot_id)
);

-- Which rows of an append table came from which file.
CREATE TABLE tablecast_origin (
    table_id BIGINT NOT NULL,
    origin VARCHAR NOT NULL,
    first_row_id BIGINT NOT NULL,
    row_count BIGINT NOT NULL
);
CREATE INDEX tablecast_origin_name ON tablecast_origin (table_id, origin);

CREATE TABLE tablecast_function (
    name VARCHAR PRIMARY KEY,
    stamp BIGINT NOT NULL, -- raised by every write, for compare-and-set
    progress VARCHAR NOT NULL -- JSON: Progress
);

CREATE TABLE tablecast_marks (
    function VARCHAR PRIMARY KEY,
    marks VARCHAR NOT NULL -- JSON: Marks
);

CREATE TABLE tablecast_run (
    run_id BIGINT PRIMARY KEY,
    function VARCHAR NOT NULL,
    run VARCHAR NOT NULL -- JSON: Run
);
CREATE INDEX tablecast_run_function ON tablecast_run (function, run_id);

-- Files that the catalog has let go of, which work that was already running may still be reading.
CREATE TABLE tablecast_trash (path VARCHAR NOT NULL, since BIGINT NOT NULL);

-- These keep the cost of a commit apart from the length of the history.
CREATE INDEX tablecast_data_file_live ON ducklake_data_file (table_id, end_snapshot);
CREATE INDEX tablecast_data_file_path ON ducklake_data_file (path);
CREATE INDEX tablecast_delete_file_live ON ducklake_delete_file (data_file_id, end_snapshot);
CREATE INDEX tablecast_delete_file_ended ON ducklake_delete_file (table_id, end_snapshot);
CREATE INDEX tablecast_delete_file_path ON ducklake_delete_file (path);
CREATE INDEX tablecast_column_live ON ducklake_column (table_id, end_snapshot);
CREATE INDEX tablecast_table_stats ON ducklake_table_stats (table_id);
CREATE INDEX tablecast_file_stats ON ducklake_file_column_stats (data_file_id);
