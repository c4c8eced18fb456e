# shellcheck shell=bash
# MinIO from conda-forge, as S3, with a private bucket and a public one. The functions that
# `.ci/servers` calls take the server's folder.

minio_endpoint=http://127.0.0.1:${TABLECAST_TEST_S3_PORT:-19000}
minio_key_id=dummy-key-id
minio_secret=dummy/secret+key
minio_bucket=tablecast
# The client for Google percent-encodes a `-` in a bucket's name, and MinIO doesn't decode it.
minio_public_bucket=${minio_bucket}public

minio_request() {
    curl --silent --fail --noproxy '*' --output /dev/null \
        --aws-sigv4 aws:amz:us-east-1:s3 --user "$minio_key_id:$minio_secret" \
        --header 'x-amz-content-sha256: UNSIGNED-PAYLOAD' "${@:2}" "$minio_endpoint/$1"
}

minio_make_bucket() {
    minio_request "$1" --head || minio_request "$1" --request PUT
}

# The tests of Google's connector have no credentials that MinIO knows.
minio_make_public_bucket() {
    local policy='{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Principal": "*",
        "Action": "s3:*", "Resource": ["arn:aws:s3:::NAME", "arn:aws:s3:::NAME/*"]}]}'
    minio_make_bucket "$1" && minio_request "$1?policy=" --request PUT --data "${policy//NAME/$1}"
}

minio_start() {
    mkdir -p "$1/data"
    conda_install "$1/conda" minio minio-server
    if ! is_running "$1"; then
        MINIO_ROOT_USER=$minio_key_id MINIO_ROOT_PASSWORD=$minio_secret \
            MINIO_UPDATE=off MINIO_BROWSER=off \
            nohup "$1/conda/bin/minio" server "$1/data" --address "${minio_endpoint#http://}" \
            --certs-dir "$1/certs" </dev/null >"$1/server.log" 2>&1 &
        echo $! >"$1/pid"
    fi
    for _ in {1..120}; do
        if minio_make_bucket "$minio_bucket" && minio_make_public_bucket "$minio_public_bucket"; then
            return
        fi
        sleep 0.5
    done
    fail "MinIO didn't start; see $1/server.log"
}

minio_env() {
    printf 'export TABLECAST_TEST_S3_%s=%q\n' ENDPOINT "$minio_endpoint" BUCKET "$minio_bucket" \
        ACCESS_KEY_ID "$minio_key_id" SECRET_ACCESS_KEY "$minio_secret"
}

minio_stop() {
    terminate "$1"
}
