# shellcheck shell=bash
# The five database servers once more, with logs to follow. Tests restart and reconfigure these.
# TABLECAST_TEST_LOGS names some of them. Each function takes their folder.

# as_each_with_log FOLDER ACTION: starts, stops or exports each server.
as_each_with_log() (
    export with_log=yes
    export TABLECAST_TEST_POSTGRES_PORT=15532 TABLECAST_TEST_POSTGRES18_PORT=15518
    export TABLECAST_TEST_MYSQL_PORT=13506 TABLECAST_TEST_MYSQL80_PORT=13580
    export TABLECAST_TEST_MARIADB_PORT=13507
    mkdir -p "$1"
    for kind in ${TABLECAST_TEST_LOGS:-postgres postgres18 mysql mysql80 mariadb}; do
        # shellcheck source=/dev/null
        source "${definitions:?}/$kind.sh"
        "${kind}_$2" "$1/$kind" | sed 's/_TEST_/_TEST_LOG_/'
    done
)

with_logs_start() {
    as_each_with_log "$1" start
}

with_logs_env() {
    as_each_with_log "$1" env
}

with_logs_stop() {
    as_each_with_log "$1" stop
}
