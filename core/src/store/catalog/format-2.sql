-- Brings a catalog from format 1 to format 2. No file is touched.

-- Every view and commit of format 1 reads this table, so a process of that release which is still
-- running fails from here on, and never meets what it doesn't know.
ALTER TABLE tablecast_latest RENAME TO tablecast_last_snapshot;

ALTER TABLE tablecast_version ADD COLUMN updated_ids BYTEA;
ALTER TABLE tablecast_version ADD COLUMN outdated_ids BYTEA;
ALTER TABLE tablecast_version ADD COLUMN state_patch BYTEA;
ALTER TABLE tablecast_version ADD COLUMN rows_since BIGINT;
ALTER TABLE tablecast_data_file ADD COLUMN checksum BIGINT;
ALTER TABLE tablecast_delete_file ADD COLUMN checksum BIGINT;

CREATE TABLE tablecast_deleted_rows (
    data_file_id BIGINT NOT NULL,
    snapshot_id BIGINT NOT NULL,
    is_checkpoint BOOLEAN NOT NULL,
    row_ids BYTEA NOT NULL,
    PRIMARY KEY (data_file_id, snapshot_id)
);
INSERT INTO tablecast_deleted_rows
SELECT data_file_id, begin_snapshot, TRUE, row_ids
FROM ducklake_delete_file JOIN tablecast_delete_file USING (delete_file_id);
ALTER TABLE tablecast_delete_file DROP COLUMN row_ids;

CREATE INDEX tablecast_file_stats ON ducklake_file_column_stats (data_file_id);
