-- The other transactions of this database, and whether it follows another server, whose own it
-- may not know of. Any user may see all of this.
with others as (
    select pid, backend_xid from pg_catalog.pg_stat_activity
    where datname = current_database() and pid <> pg_backend_pid() and usesysid is not null
), open (name) as (
    -- Each has a virtual id from its start, which is when `now()` is fixed, long before it may write.
    select virtualxid from pg_catalog.pg_locks join others using (pid)
    where locktype = 'virtualxid' and mode = 'ExclusiveLock'
    -- Only its real id lasts once it is prepared for a two-phase commit.
    union
    select backend_xid::text from others where backend_xid is not null
    union
    select transaction::text from pg_catalog.pg_prepared_xacts where database = current_database()
    -- A standby knows its primary's transactions by their real ids alone.
    union
    select id::text
    from pg_current_snapshot() as snapshot,
        generate_series(pg_snapshot_xmin(snapshot)::text::int8, pg_snapshot_xmax(snapshot)::text::int8 - 1) as id
    where pg_is_in_recovery() and pg_xact_status(id::text::xid8) = 'in progress'
)
select array(select name from open), pg_is_in_recovery() or exists (
    select from pg_catalog.pg_subscription s
    join pg_catalog.pg_database d on d.oid = s.subdbid
    where s.subenabled and d.datname = current_database()
)
