# shellcheck shell=bash
# A MariaDB primary and its replica, each set up as `mariadb` is. Each function takes their folder.

replica_ports=("${TABLECAST_TEST_PRIMARY_PORT:-13308}" "${TABLECAST_TEST_REPLICA_PORT:-13309}")
replica_roles=(primary replica)

# as_each_mariadb FOLDER FUNCTION: calls a function of mariadb.sh for both servers.
as_each_mariadb() (
    for number in 0 1; do
        export TABLECAST_TEST_MARIADB_PORT=${replica_ports[number]}
        # shellcheck source=.ci/servers.d/mariadb.sh
        source "${definitions:?}/mariadb.sh"
        mariadb_flags=(--server-id "$((number + 1))" --log-bin=log --binlog-format=row)
        role=${replica_roles[number]}
        "$2" "$1/$role" | sed "s/_MARIADB_/_${role^^}_/"
    done
)

replica_start() {
    as_each_mariadb "$1" mariadb_start
    local client=(mariadb --no-defaults --socket "$1/replica/socket" --user root)
    [[ -n $("${client[@]}" --execute 'show slave status') ]] || "${client[@]}" --execute "
        change master to master_host = '127.0.0.1', master_port = ${replica_ports[0]},
            master_user = 'tablecast', master_password = 'dummy-password';
        start slave"
}

replica_env() {
    as_each_mariadb "$1" mariadb_env
}

replica_stop() {
    as_each_mariadb "$1" mariadb_stop
}
