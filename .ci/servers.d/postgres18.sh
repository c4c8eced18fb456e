# shellcheck shell=bash
# PostgreSQL 18 from conda-forge, set up as `postgres` is. Each function takes the server's folder.

# as_postgres18 FOLDER FUNCTION: calls a function of postgres.sh for this server.
as_postgres18() (
    export TABLECAST_TEST_POSTGRES_PORT=${TABLECAST_TEST_POSTGRES18_PORT:-15418}
    # shellcheck source=.ci/servers.d/postgres.sh
    source "${definitions:?}/postgres.sh"
    postgres_folder=$1-programs/bin
    "$2" "$1"
)

postgres18_start() {
    apt_install postgresql-common
    conda_install "$1-programs" initdb postgresql=18
    as_postgres18 "$1" postgres_start
}

postgres18_env() {
    as_postgres18 "$1" postgres_env | sed 's/_POSTGRES_/_POSTGRES18_/'
}

postgres18_stop() {
    as_postgres18 "$1" postgres_stop
}
