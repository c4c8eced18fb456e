-- What the server and this user have for reading the log through the slot $1.
select current_setting('server_version_num')::int, pg_catalog.pg_is_in_recovery(),
    current_setting('wal_level') = 'logical', current_setting('max_wal_senders')::int > 0,
    exists (select from pg_catalog.pg_replication_slots where slot_name = $1)
        or (select count(*) from pg_catalog.pg_replication_slots) < current_setting('max_replication_slots')::int,
    current_setting('synchronous_standby_names') like '%*%',
    exists (
        select from pg_catalog.pg_roles
        where rolname = current_user and (rolsuper or rolreplication)
            or rolname = 'rds_replication' and pg_catalog.pg_has_role(oid, 'member')
    ),
    pg_catalog.has_database_privilege(current_database(), 'create'),
    quote_ident(current_user), quote_ident(current_database())
