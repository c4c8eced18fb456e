# shellcheck shell=bash
# Azurite from npm, as Azure Blob Storage, with one container. Each function takes the server's folder.

azurite_port=${TABLECAST_TEST_AZURE_PORT:-19100}
azurite_account=tablecast
azurite_endpoint=http://127.0.0.1:$azurite_port/$azurite_account
azurite_plain_key=dummy-account-key
azurite_key=$(printf %s "$azurite_plain_key" | base64)
azurite_container=tables

# Prints the status of a request to create the container, signed by the Shared Key scheme.
azurite_create_container() {
    local date version=x-ms-version:2023-11-03 signature
    date="x-ms-date:$(LC_ALL=C date -u '+%a, %d %b %Y %T GMT')"
    signature=$(
        printf 'PUT\n\n\n\n\n\n\n\n\n\n\n\n%s\n%s\n%s\nrestype:container' "$date" "$version" \
            "/$azurite_account/$azurite_account/$azurite_container" |
            openssl dgst -sha256 -hmac "$azurite_plain_key" -binary | base64
    )
    curl --silent --noproxy '*' --output /dev/null --write-out '%{http_code}' --request PUT \
        --header "$date" --header "$version" \
        --header "Authorization: SharedKey $azurite_account:$signature" \
        "$azurite_endpoint/$azurite_container?restype=container"
}

azurite_start() {
    local program=$1/node_modules/.bin/azurite-blob
    mkdir -p "$1/data"
    use_node
    [[ -x $program ]] || npm install --silent --no-audit --prefix "$1" azurite@3.37
    if ! is_running "$1"; then
        AZURITE_ACCOUNTS=$azurite_account:$azurite_key \
            nohup "$program" --blobHost 127.0.0.1 --blobPort "$azurite_port" --location "$1/data" \
            --silent --disableTelemetry --skipApiVersionCheck </dev/null >"$1/server.log" 2>&1 &
        echo $! >"$1/pid"
    fi
    for _ in {1..120}; do
        # 409 says that the container is there already.
        if [[ $(azurite_create_container) =~ ^(201|409)$ ]]; then return; fi
        sleep 0.5
    done
    fail "Azurite didn't start; see $1/server.log"
}

azurite_env() {
    printf 'export TABLECAST_TEST_AZURE_%s=%q\n' ENDPOINT "$azurite_endpoint" \
        CONTAINER "$azurite_container" ACCOUNT "$azurite_account" ACCOUNT_KEY "$azurite_key"
}

azurite_stop() {
    terminate "$1"
}
