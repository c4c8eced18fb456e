-- What the server and this user have for reading the log through the slot $1.
select json_build_object(
    'version', current_setting('server_version_num')::int,
    'is_standby', pg_catalog.pg_is_in_recovery(),
    'is_logical', current_setting('wal_level') = 'logical',
    'has_senders', current_setting('max_wal_senders')::int > 0,
    'has_room', (
        select count(*) < current_setting('max_replication_slots')::int
        from pg_catalog.pg_replication_slots where slot_name <> $1
    ),
    'waits_for_anyone', current_setting('synchronous_standby_names') like '%*%',
    'may_replicate', exists (
        select from pg_catalog.pg_roles
        where rolname = current_user and (rolsuper or rolreplication)
            or rolname = 'rds_replication' and pg_catalog.pg_has_role(oid, 'member')
    ),
    'may_create', pg_catalog.has_database_privilege(current_database(), 'create'),
    'user', quote_ident(current_user),
    'database', quote_ident(current_database())
)::text
