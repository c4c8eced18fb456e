# shellcheck shell=bash
# MariaDB from Debian, with passwords and TLS. Each function takes the server's folder.

mariadb_port=${TABLECAST_TEST_MARIADB_PORT:-13307}
mariadb_password=dummy-password
mariadb_flags=()

mariadb_create() {
    mkdir -p "$1"
    make_certificates "$1"
    # The server's zone is not UTC, so that a connector which depends on it fails.
    cat >"$1/my.cnf" <<CONF
[mariadbd]
user = $(id -un)
datadir = $1/data
socket = $1/socket
pid-file = $1/pid
log-error = $1/server.log
bind-address = 127.0.0.1
skip-name-resolve
${with_log:+log-bin = log
binlog-format = row}
default-time-zone = -05:00
innodb-buffer-pool-size = 64M
max-connections = 200
ssl-ca = $1/ca.crt
ssl-cert = $1/server.crt
ssl-key = $1/server.key
CONF
    cat >"$1/init.sql" <<SQL
create database if not exists tablecast;
create user if not exists tablecast identified by '$mariadb_password';
grant all on *.* to tablecast with grant option;
SQL
    mariadb-install-db --defaults-file="$1/my.cnf" --skip-test-db \
        --auth-root-authentication-method=normal >/dev/null
}

mariadb_start() {
    apt_install mariadb-server-core mariadb-client-core
    [[ -d $1/data/mysql ]] || mariadb_create "$1"
    is_running "$1" ||
        setsid --fork /usr/sbin/mariadbd --defaults-file="$1/my.cnf" --port "$mariadb_port" \
            --init-file="$1/init.sql" "${mariadb_flags[@]}" </dev/null >>"$1/server.log" 2>&1
    for _ in {1..300}; do
        mariadb --no-defaults --socket "$1/socket" --user root tablecast --execute 'do 1' 2>/dev/null &&
            return
        sleep 0.2
    done
    fail "MariaDB didn't start: see $1/server.log"
}

mariadb_env() {
    printf 'export TABLECAST_TEST_MARIADB_URL=%q\n' \
        "mariadb://tablecast:$mariadb_password@127.0.0.1:$mariadb_port/tablecast"
    printf 'export TABLECAST_TEST_MARIADB_CA=%q\n' "$1/ca.crt"
}

mariadb_stop() {
    terminate "$1"
}
