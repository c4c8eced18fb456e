# shellcheck shell=bash
# MySQL from conda-forge, with passwords and TLS. Each function takes the server's folder.

mysql_port=${TABLECAST_TEST_MYSQL_PORT:-13306}
mysql_password=dummy-password
mysql_packages=(mysql-server mysql-client)

mysql_create() {
    make_certificates "$1"
    # The server's zone is not UTC, so that a connector which depends on it fails.
    cat >"$1/my.cnf" <<CONF
[mysqld]
user = $(id -un)
datadir = $1/data
socket = $1/socket
pid-file = $1/pid
log-error = $1/server.log
bind-address = 127.0.0.1
loose-mysqlx = off
$([[ -n ${with_log:-} ]] || echo skip-log-bin)
local-infile = on
default-time-zone = -05:00
innodb-buffer-pool-size = 64M
max-connections = 200
ssl-ca = $1/ca.crt
ssl-cert = $1/server.crt
ssl-key = $1/server.key
CONF
    cat >"$1/init.sql" <<SQL
create database tablecast;
create user tablecast identified by '$mysql_password';
grant all on *.* to tablecast with grant option;
SQL
    "$1/programs/bin/mysqld" --defaults-file="$1/my.cnf" --initialize-insecure --init-file="$1/init.sql"
}

mysql_start() {
    mkdir -p "$1"
    conda_install "$1/programs" mysqld "${mysql_packages[@]}"
    [[ -d $1/data/tablecast ]] || mysql_create "$1"
    is_running "$1" ||
        "$1/programs/bin/mysqld" --defaults-file="$1/my.cnf" --port "$mysql_port" --daemonize
}

mysql_env() {
    printf 'export TABLECAST_TEST_MYSQL_URL=%q\n' \
        "mysql://tablecast:$mysql_password@127.0.0.1:$mysql_port/tablecast"
    printf 'export TABLECAST_TEST_MYSQL_CA=%q\n' "$1/ca.crt"
}

mysql_stop() {
    terminate "$1"
}
