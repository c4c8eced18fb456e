# shellcheck shell=bash
# MongoDB from conda-forge, as a replica set of one member, with a password and optional TLS. Each
# function takes the server's folder.

mongodb_port=${TABLECAST_TEST_MONGODB_PORT:-17017}
mongodb_password=dummy-password

mongodb_create() {
    mkdir -p "$1/data"
    make_certificates "$1"
    cat "$1/server.crt" "$1/server.key" >"$1/server.pem"
    (umask 077 && echo dummykey >"$1/key")
}

# conda-forge's server comes with no shell. Until there is a user, loopback may make the first.
mongodb_initiate() {
    /usr/bin/python3 - "$mongodb_port" "$mongodb_password" <<'PYTHON'
import sys, time
from pymongo import MongoClient
from pymongo.errors import OperationFailure

host, password = f"127.0.0.1:{sys.argv[1]}", sys.argv[2]
admin = MongoClient(host, directConnection=True, serverSelectionTimeoutMS=90_000).admin
if admin.command("hello").get("isreplicaset") and not admin.command("hello").get("setName"):
    try:
        admin.command("replSetInitiate", {"_id": "rs", "members": [{"_id": 0, "host": host}]})
    except OperationFailure:
        pass  # It has a configuration, and is still loading it.
for _ in range(600):
    if admin.command("hello")["isWritablePrimary"]:
        break
    time.sleep(0.1)
try:
    MongoClient(host, username="tablecast", password=password).admin.command("ping")
except OperationFailure:
    admin.command("createUser", "tablecast", pwd=password, roles=["root"])
PYTHON
}

mongodb_start() {
    apt_install python3-pymongo
    conda_install "$1/conda" mongod mongodb=8.0
    [[ -f $1/key ]] || mongodb_create "$1"
    is_running "$1" ||
        setsid --fork "$1/conda/bin/mongod" --dbpath "$1/data" --pidfilepath "$1/pid" \
            --bind_ip 127.0.0.1 --port "$mongodb_port" --nounixsocket \
            --replSet rs --keyFile "$1/key" --oplogSize 512 --wiredTigerCacheSizeGB 0.25 \
            --tlsMode allowTLS --tlsCertificateKeyFile "$1/server.pem" --tlsCAFile "$1/ca.crt" \
            --tlsAllowConnectionsWithoutCertificates --quiet \
            --setParameter diagnosticDataCollectionEnabled=false \
            </dev/null >>"$1/server.log" 2>&1
    mongodb_initiate || fail "MongoDB didn't start: see $1/server.log"
}

mongodb_env() {
    printf 'export TABLECAST_TEST_MONGODB_%s=%q\n' CA "$1/ca.crt" PROGRAM "$1/conda/bin/mongod" \
        URL "mongodb://tablecast:$mongodb_password@127.0.0.1:$mongodb_port/tablecast?authSource=admin"
}

mongodb_stop() {
    terminate "$1"
}
