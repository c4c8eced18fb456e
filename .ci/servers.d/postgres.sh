# shellcheck shell=bash
# PostgreSQL from Debian, with passwords and TLS. Each function takes the server's folder.

postgres_port=${TABLECAST_TEST_POSTGRES_PORT:-15432}
postgres_password=dummy-password
# The same as Postgres stores it, but hashed twice. The usual 4,096 times take a debug build 60 ms.
# shellcheck disable=SC2016
postgres_verifier='SCRAM-SHA-256$2:dGFibGVjYXN0LXNhbHQtMQ==$ShaoTQVLrPtQIEKAGnr792TltS7nedwKkc6vAnjl0SY=:4CjvajA2O7X6Ref447vbwM4n/vCJBa++EM3nUcUiJ4M='
# Where its programs are, if they aren't Debian's.
postgres_folder=

postgres_programs() {
    [[ -z $postgres_folder ]] || { echo "$postgres_folder" && return; }
    compgen -G '/usr/lib/postgresql/*/bin/initdb' | sort -V | tail -n 1 | xargs -r dirname
}

postgres_ctl() {
    as_owner postgres "$(postgres_programs)/pg_ctl" --silent --pgdata "$1/data" "${@:2}"
}

postgres_create() {
    mkdir -p "$1"
    make_certificates "$1"
    echo "$postgres_verifier" >"$1/password"
    give_to postgres "$1"
    as_owner postgres "$(postgres_programs)/initdb" --pgdata "$1/data" --no-sync \
        --username tablecast --pwfile "$1/password" --auth scram-sha-256 \
        --encoding UTF8 --locale C.UTF-8 >/dev/null
    cat >>"$1/data/postgresql.conf" <<CONF
listen_addresses = '127.0.0.1'
unix_socket_directories = ''
max_connections = 200
wal_level = $([[ -n ${with_log:-} ]] && echo logical || echo replica)
ssl = on
ssl_cert_file = '$1/server.crt'
ssl_key_file = '$1/server.key'
CONF
}

postgres_start() {
    [[ -n $(postgres_programs) ]] || apt_install postgresql
    [[ -f $1/data/PG_VERSION ]] || postgres_create "$1"
    postgres_ctl "$1" status >/dev/null ||
        postgres_ctl "$1" start --wait --log "$1/server.log" --options "-p $postgres_port"
}

postgres_env() {
    printf 'export TABLECAST_TEST_POSTGRES_URL=%q\n' \
        "postgres://tablecast:$postgres_password@127.0.0.1:$postgres_port/postgres"
    printf 'export TABLECAST_TEST_POSTGRES_CA=%q\n' "$1/ca.crt"
}

postgres_stop() {
    if [[ -f $1/data/postmaster.pid ]] && postgres_ctl "$1" status >/dev/null; then
        postgres_ctl "$1" stop --mode fast
    fi
}
