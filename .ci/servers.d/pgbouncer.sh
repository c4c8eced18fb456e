# shellcheck shell=bash
# PgBouncer from Debian, in transaction mode, before the `postgres` server. Each function takes its folder.

pgbouncer_port=${TABLECAST_TEST_PGBOUNCER_PORT:-16432}

pgbouncer_start() {
    apt_install pgbouncer
    is_running "$1" && return
    mkdir -p "$1"
    echo '"tablecast" "dummy-password"' >"$1/users"
    # The pool is small, so that its clients meet each other's sessions.
    cat >"$1/pgbouncer.ini" <<CONF
[databases]
* = host=127.0.0.1 port=${TABLECAST_TEST_POSTGRES_PORT:-15432}

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = $pgbouncer_port
unix_socket_dir =
auth_type = scram-sha-256
auth_file = $1/users
pool_mode = transaction
default_pool_size = 6
pidfile = $1/pid
logfile = $1/server.log
CONF
    give_to postgres "$1"
    as_owner postgres /usr/sbin/pgbouncer --daemon --quiet "$1/pgbouncer.ini"
}

pgbouncer_env() {
    printf 'export TABLECAST_TEST_PGBOUNCER_URL=%q\n' \
        "postgres://tablecast:dummy-password@127.0.0.1:$pgbouncer_port/postgres"
}

pgbouncer_stop() {
    terminate "$1"
}
