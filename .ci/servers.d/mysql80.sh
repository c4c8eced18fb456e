# shellcheck shell=bash
# MySQL 8.0 from conda-forge, set up as `mysql` is. Each function takes the server's folder.

# as_mysql80 FOLDER FUNCTION: calls a function of mysql.sh for this server.
as_mysql80() (
    export TABLECAST_TEST_MYSQL_PORT=${TABLECAST_TEST_MYSQL80_PORT:-13380}
    # shellcheck source=.ci/servers.d/mysql.sh
    source "${definitions:?}/mysql.sh"
    mysql_packages=(mysql-server=8.0)
    "$2" "$1"
)

mysql80_start() {
    as_mysql80 "$1" mysql_start
}

mysql80_env() {
    as_mysql80 "$1" mysql_env | sed 's/_MYSQL_/_MYSQL80_/'
}

mysql80_stop() {
    as_mysql80 "$1" mysql_stop
}
