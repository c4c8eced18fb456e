# shellcheck shell=bash
# MinIO from conda-forge, as S3, with one bucket. Each function takes the server's folder.

minio_endpoint=http://127.0.0.1:${TABLECAST_TEST_S3_PORT:-19000}
minio_key_id=dummy-key-id
minio_secret=dummy/secret+key
minio_bucket=tablecast

minio_bucket_request() {
    curl --silent --fail --noproxy '*' --output /dev/null \
        --aws-sigv4 aws:amz:us-east-1:s3 --user "$minio_key_id:$minio_secret" \
        --header 'x-amz-content-sha256: UNSIGNED-PAYLOAD' "$@" "$minio_endpoint/$minio_bucket"
}

minio_runs() {
    [[ -f $1/pid ]] && grep -qsF "$1/data" "/proc/$(<"$1/pid")/cmdline"
}

minio_start() {
    mkdir -p "$1/data"
    conda_install "$1/conda" minio minio-server
    if ! minio_runs "$1"; then
        MINIO_ROOT_USER=$minio_key_id MINIO_ROOT_PASSWORD=$minio_secret \
            MINIO_UPDATE=off MINIO_BROWSER=off \
            nohup "$1/conda/bin/minio" server "$1/data" --address "${minio_endpoint#http://}" \
            --certs-dir "$1/certs" </dev/null >"$1/server.log" 2>&1 &
        echo $! >"$1/pid"
    fi
    for _ in {1..120}; do
        if minio_bucket_request --head || minio_bucket_request --request PUT; then return; fi
        sleep 0.5
    done
    fail "MinIO didn't start; see $1/server.log"
}

minio_env() {
    printf 'export TABLECAST_TEST_S3_%s=%q\n' ENDPOINT "$minio_endpoint" BUCKET "$minio_bucket" \
        ACCESS_KEY_ID "$minio_key_id" SECRET_ACCESS_KEY "$minio_secret"
}

minio_stop() {
    if minio_runs "$1"; then kill "$(<"$1/pid")"; fi
    while minio_runs "$1"; do sleep 0.1; done
}
